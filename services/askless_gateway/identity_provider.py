"""Single sign-on by OpenID Connect: the code flow with PKCE, and from groups to roles."""

import logging
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from pydantic import BaseModel, TypeAdapter, ValidationError

from askless.api.base import PersonalName
from askless.errors import ForbiddenError, UnavailableError
from askless.v1 import store_pb2 as pb
from askless_gateway.settings import SignInSettings

log = logging.getLogger("askless.gateway")

_CLOCK_SKEW_SECONDS = 60
_NAME: TypeAdapter[str] = TypeAdapter(PersonalName)


class Attempt(BaseModel):
    """What ties the provider's answer to the browser that asked for it."""

    state: str
    nonce: str
    code_verifier: str


class IdentityProvider:
    def __init__(self, settings: SignInSettings) -> None:
        self._settings = settings
        secret = settings.oidc_client_secret
        self._client: Any = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=secret and secret.get_secret_value(),
            server_metadata_url=(
                f"{str(settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration"
            ),
            client_kwargs={
                "scope": settings.oidc_scopes,
                "code_challenge_method": "S256",
                "timeout": 10,
                "verify": ssl.create_default_context(cafile=settings.oidc_ca),
            },
        )

    async def begin(self, return_to: str) -> tuple[str, Attempt]:
        """The provider's address for this attempt."""
        with _reaching():
            begun = await self._client.create_authorization_url(return_to)
        return begun["url"], Attempt.model_validate(begun)

    async def finish(self, attempt: Attempt, code: str, return_to: str) -> pb.Person:
        expected = {
            "iss": {"essential": True, "value": self._settings.oidc_issuer},
            "aud": {"essential": True, "value": self._settings.oidc_client_id},
        }
        with _reaching():
            token = await self._client.fetch_access_token(
                return_to, code=code, code_verifier=attempt.code_verifier
            )
            claims = await self._client.parse_id_token(
                token, attempt.nonce, expected, leeway=_CLOCK_SKEW_SECONDS
            )
        if claims is None:
            raise ForbiddenError("The identity provider sent no ID token.")
        return pb.Person(
            name=self._name_in(claims),
            subject=str(claims["sub"]),
            grants=self._grants_for(claims),
            session_seconds=self._settings.oidc_session_hours * 3_600,
        )

    def _name_in(self, claims: Mapping[str, Any]) -> str:
        claim = self._settings.oidc_name_claim
        if claim == "email" and claims.get("email_verified") in (False, "false"):
            raise ForbiddenError("The identity provider has not verified your email address.")
        try:
            return _NAME.validate_python(claims.get(claim))
        except ValidationError:
            raise ForbiddenError(
                f"The identity provider sent no {claim!r} that can serve as your name."
            ) from None

    def _grants_for(self, claims: Mapping[str, Any]) -> list[pb.Principal]:
        named = claims.get(self._settings.oidc_groups_claim)
        groups = named if isinstance(named, list) else [named]
        mapped = self._settings.oidc_groups
        grants = {grant for group in groups for grant in mapped.get(str(group), ())}
        # The two would share a cookie, and an admin may do all that a viewer may.
        grants -= {g.replace("admin", "viewer", 1) for g in grants if g.startswith("admin")}
        parts = (grant.partition(":") for grant in grants)
        return [pb.Principal(role=role, project=project or None) for role, _, project in parts]


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        log.warning("A sign-in was refused", extra={"cause": error.error})
        raise ForbiddenError(
            f"The identity provider's answer was not valid ({error.error}). Try again."
        ) from None
    except (httpx2.HTTPError, ValueError):  # The second is a reply that is not JSON.
        log.exception("The identity provider does not answer")
        raise UnavailableError("The identity provider does not answer. Try again later.") from None
