"""One request to an OpenAI-compatible chat endpoint."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from askless.runtime.endpoints import Endpoint, EndpointError
from askless.runtime.network import proxy_for
from askless.runtime.tls import make_tls_context
from askless.sources.remote import MAX_RESPONSE_BYTES
from askless.sources.replies import Tokens
from askless.sources.specs import LanguageModel


@dataclass(frozen=True)
class Completion:
    text: str
    is_cut_off: bool
    tokens: Tokens


class Chat:
    """Threads may share it. Every failure is an `EndpointError`, which quotes no reply."""

    def __init__(self, spec: LanguageModel) -> None:
        self._spec = spec
        self._client = openai.OpenAI(
            base_url=spec.address,
            api_key="unused",  # `_Transport` sends the credentials.
            max_retries=0,  # It would wait out a Retry-After while its caller's deadline passes.
            http_client=httpx2.Client(transport=_Transport(spec), trust_env=False),
        )

    def complete(self, messages: list[Any], response_format: Any, key: str) -> Completion:
        try:
            reply = self._client.chat.completions.with_raw_response.create(
                model=self._spec.model,
                messages=messages,
                response_format=response_format or openai.omit,
                extra_body=self._spec.parameters,
                extra_headers={"Idempotency-Key": key},
            )
        except openai.APIConnectionError as error:
            cause = error.__cause__
            raise (cause if isinstance(cause, EndpointError) else error) from None
        try:
            return _Body.model_validate_json(reply.content).completion()
        except ValidationError:
            raise EndpointError("sent something that is not a chat completion") from None

    def close(self) -> None:
        self._client.close()


class _Transport(httpx2.BaseTransport):
    """Gives the client an `Endpoint`'s deadline and size limit, and the spec's headers alone.

    The client's own headers can hold keys and ids from OPENAI_* variables, meant for someone else.
    """

    def __init__(self, spec: LanguageModel) -> None:
        base = urlsplit(spec.url)
        url = base._replace(path=f"{base.path.rstrip('/')}/chat/completions").geturl()
        tls = make_tls_context(spec.ca_certificate, spec.client_certificate, spec.client_key)
        proxy = proxy_for(url) if spec.is_outside and spec.uses_tls else None
        self._endpoint = Endpoint(url, tls, spec.timeout, proxy)
        secret = f"Bearer {spec.api_key}" if spec.api_key else spec.auth_secret
        self._headers = {spec.auth_header: secret} if secret else {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        body = request.read()
        # A batch's key alone would stand for many different requests.
        key = sha256(request.headers["Idempotency-Key"].encode() + body).hexdigest()[:32]
        headers = self._headers | {"Idempotency-Key": key}
        return httpx2.Response(200, content=self._endpoint.post(body, headers, MAX_RESPONSE_BYTES))

    def close(self) -> None:
        self._endpoint.close()


# The client's own types take any JSON without checking it. These hold the parts that are read.
class _Message(BaseModel):
    content: str | None = None  # None where the model refuses


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(None, ge=0, lt=10**9)
    completion_tokens: int | None = Field(None, ge=0, lt=10**9)


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    def completion(self) -> Completion:
        choice, usage = self.choices[0], self.usage or _Usage()
        return Completion(
            text=choice.message.content or "",
            is_cut_off=choice.finish_reason in ("length", "abort", "error"),
            tokens=Tokens(usage.prompt_tokens or 0, usage.completion_tokens or 0),
        )
