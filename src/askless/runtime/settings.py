"""Settings, from `ASKLESS_*` variables. They alone tell a laptop from a cluster."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs

from pydantic import (
    Field,
    FilePath,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from askless import DEFAULT_DATA
from askless.errors import InvalidInputError, describe_invalid


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ASKLESS_", env_ignore_empty=True)

    data: Path = Path(DEFAULT_DATA)
    encoder: str = "auto"
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    database_url: SecretStr | None = None
    broker_url: SecretStr = SecretStr("memory://localhost")
    storage_url: str | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    public_url: str | None = None
    requests_per_second: int = Field(2_000, ge=1)
    admin_key: SecretStr | None = Field(None, min_length=32)
    vendor_webhook_networks: Annotated[list[IPvAnyNetwork], NoDecode] = []

    listen: str | None = None
    store_address: str = "127.0.0.1:50051"
    scoring_address: str = "127.0.0.1:50052"
    rules_address: str = "127.0.0.1:50053"
    service_token: SecretStr | None = Field(None, min_length=32)
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None

    queues: str | None = None
    metrics_port: int | None = Field(None, ge=1, le=65535)
    stop_seconds: float = Field(3, ge=0)
    job_lease_seconds: float = Field(12, gt=0)
    job_idle_seconds: float = Field(900, gt=0)
    absent_seconds: float = Field(600, gt=0)

    @field_validator("storage_url")
    @classmethod
    def _is_bucket_or_folder(cls, url: str | None) -> str | None:
        if url and not (url.startswith("s3://") or Path(url.removeprefix("file://")).is_absolute()):
            raise ValueError("give s3://BUCKET/PREFIX, or a folder's absolute path")
        return url

    @field_validator("vendor_webhook_networks", mode="before")
    @classmethod
    def _split_at_commas(cls, listed: object) -> object:
        return listed.replace(",", " ").split() if isinstance(listed, str) else listed

    @field_validator("broker_url")
    @classmethod
    def _is_redis(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("redis://", "rediss://", "memory://")):
            raise ValueError("give a redis:// or rediss:// URL")
        for mode in parse_qs(url.get_secret_value().partition("?")[2]).get("ssl_cert_reqs", []):
            if not re.fullmatch("required|optional|none|CERT_(REQUIRED|OPTIONAL|NONE)", mode):
                raise ValueError("ssl_cert_reqs is required, optional or none")
        return url

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        """Half of it would mean plain text where TLS was meant."""
        if len({path is None for path in (self.tls_certificate, self.tls_key, self.tls_ca)}) > 1:
            raise ValueError("set ASKLESS_TLS_CERTIFICATE, _KEY and _CA together, or none of them")
        return self

    @property
    def is_embedded(self) -> bool:
        return self.broker_url.get_secret_value().startswith("memory:")

    @property
    def queue_socket(self) -> str:
        """The embedded system puts it in the broker's URL."""
        return self.broker_url.get_secret_value().removeprefix("memory://")

    @property
    def data_folder(self) -> Path:
        return self.data.expanduser().resolve()


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problems = [
            {**problem, "loc": [f"ASKLESS_{name}".upper() for name in problem["loc"][:1]]}
            for problem in error.errors()
        ]
        raise InvalidInputError(describe_invalid(problems)) from None
