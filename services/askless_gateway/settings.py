"""How people sign in. These settings are the gateway's alone."""

from typing import Annotated, Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from askless.errors import InvalidInputError, describe_invalid
from askless.v1 import store_pb2 as pb
from askless_gateway.addresses import is_this_machine

Grant = Annotated[str, Field(pattern=r"^((admin|viewer)(:.+)?|annotator:.+)$")]


class SignInSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ASKLESS_", env_ignore_empty=True)

    links: Literal["all", "vendors", "none"] = "all"

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_groups: dict[str, list[Grant]] = {}
    oidc_groups_claim: str = "groups"
    oidc_name_claim: str = "email"
    oidc_scopes: str = "openid email profile"
    oidc_ca: FilePath | None = None
    oidc_session_hours: float = Field(10, gt=0, le=7 * 24)

    @field_validator("oidc_issuer")
    @classmethod
    def _is_protected(cls, url: str | None) -> str | None:
        if url and not (url.startswith("https://") or is_this_machine(url)):
            raise ValueError("give an https:// address")
        return url

    @model_validator(mode="after")
    def _single_sign_on_is_whole(self) -> Self:
        if len({bool(self.oidc_issuer), bool(self.oidc_client_id), bool(self.oidc_groups)}) > 1:
            raise ValueError("set ASKLESS_OIDC_ISSUER, _CLIENT_ID and _GROUPS together, or none")
        return self

    def allows_links(self, who: pb.Principal) -> bool:
        return self.links == "all" or (self.links == "vendors" and who.external)


def load_sign_in_settings() -> SignInSettings:
    try:
        return SignInSettings()
    except SettingsError:
        raise InvalidInputError("ASKLESS_OIDC_GROUPS: give a JSON object.") from None
    except ValidationError as error:
        problems = [
            {**problem, "loc": [f"ASKLESS_{name}".upper() for name in problem["loc"][:1]]}
            for problem in error.errors()
        ]
        raise InvalidInputError(describe_invalid(problems)) from None
