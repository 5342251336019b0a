"""Settings, from `ASKLESS_*` variables. They alone tell a laptop from a cluster."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from askless import DEFAULT_DATA
from askless.errors import InvalidInputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ASKLESS_", env_ignore_empty=True)

    data: Path = Path(DEFAULT_DATA)
    encoder: str = "auto"
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    database_url: SecretStr | None = None
    broker_url: SecretStr = SecretStr("memory://localhost")
    storage_url: str | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    public_url: str | None = None
    requests_per_second: int = Field(500, ge=1)
    admin_key: SecretStr | None = Field(None, min_length=32)

    listen: str | None = None
    store_address: str = "127.0.0.1:50051"
    scoring_address: str = "127.0.0.1:50052"
    rules_address: str = "127.0.0.1:50053"
    service_token: SecretStr | None = Field(None, min_length=32)
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None

    queues: str | None = None
    metrics_port: int | None = None
    job_lease_seconds: float = Field(12, gt=0)
    absent_seconds: float = Field(600, gt=0)

    @property
    def is_embedded(self) -> bool:
        return self.broker_url.get_secret_value().startswith("memory:")

    @property
    def data_folder(self) -> Path:
        return self.data.expanduser().resolve()


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        causes = (f"ASKLESS_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InvalidInputError("; ".join(causes)) from None
