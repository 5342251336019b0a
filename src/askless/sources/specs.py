"""Descriptions of rule systems. Light to import: what needs polars loads it when called."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from askless.domain.classes import class_key
from askless.errors import InvalidInputError
from askless.runtime.network import is_private, without_secrets
from askless.runtime.tls import make_tls_context

MAX_KEYWORDS = 100_000
MAX_REGEXES = 1_000
ItemField = Literal["id", "text", "amount", "date"]
ITEM_FIELDS: tuple[ItemField, ...] = ("id", "text", "amount", "date")
FROM_FILES = ("auth_secret", "api_key", "ca_certificate", "client_certificate", "client_key")
_NOT_BLANK = r"\S"
_HEADER_VALUE = r"^[!-~]([ -~]*[!-~])?$"


class _Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False
    )


class _Rules(_Strict):
    is_remote: ClassVar[bool] = False
    default_price: ClassVar[float] = 0
    reads_whole_row: ClassVar[bool] = False  # It is given every column, and askless picks.
    # A change to any other setting, such as the address, leaves old lookups standing.
    decides_answers: ClassVar[set[str]] = {"kind", "version", "column", "keywords"}

    codes: dict[str, str] = Field(
        default_factory=dict, description="Each code's class; an empty class means 'abstains'."
    )
    version: str = Field(default="1", max_length=200, coerce_numbers_to_str=True)

    @property
    def columns(self) -> list[str]:
        """The imported file's own columns that a lookup needs."""
        return []

    @property
    def is_outside(self) -> bool:
        """Whether what it is sent leaves the bank."""
        return False

    @property
    def is_restricted(self) -> bool:
        """Whether there are rows that it may not see."""
        return False

    def public(self) -> dict[str, Any]:
        """What may be shown. `model_dump` holds the secrets, and is for storage alone."""
        return self.model_dump(mode="json")

    @field_validator("codes")
    @classmethod
    def _codes_differ(cls, codes: dict[str, str]) -> dict[str, str]:
        targets: dict[str, str] = {}
        for code, name in codes.items():
            if targets.setdefault(class_key(code), class_key(name)) != class_key(name):
                raise ValueError(f"{code!r} has two classes (case and spacing do not count)")
        return codes


class ColumnRules(_Rules):
    """The rule system's output is a column of the imported file."""

    kind: Literal["column"] = "column"
    column: str = Field(pattern=_NOT_BLANK)

    @property
    def columns(self) -> list[str]:
        return [self.column]


class KeywordRule(_Strict):
    pattern: str = Field(pattern=_NOT_BLANK, max_length=2_000)
    label: str = Field(pattern=_NOT_BLANK)
    regex: bool = False
    line: int | None = Field(default=None, description="Its line in the file, for messages.")


class KeywordRules(_Rules):
    """A table of keywords and regular expressions."""

    kind: Literal["keywords"] = "keywords"
    keywords: list[KeywordRule] = Field(min_length=1, max_length=MAX_KEYWORDS, repr=False)

    def public(self) -> dict[str, Any]:
        # A bank's keywords can name its customers' employers and landlords.
        return self.model_dump(mode="json", exclude={"keywords"}) | {"keywords": len(self.keywords)}

    @model_validator(mode="after")
    def _few_regexes(self) -> Self:
        if sum(keyword.regex for keyword in self.keywords) > MAX_REGEXES:
            raise ValueError(f"a table may hold {MAX_REGEXES:,} regular expressions at most")
        return self


class RemoteRules(_Rules):
    """What the sources that are called over the network have in common."""

    is_remote: ClassVar[bool] = True
    default_price: ClassVar[float] = 0.1
    plain_scheme: ClassVar[str]

    url: str = Field(max_length=2_000, pattern=r"^[^\s\p{C}]+$", repr=False)
    extra_columns: dict[str, Annotated[str, Field(pattern=_NOT_BLANK)]] = Field(
        default_factory=dict, description="Further columns to send, and the name of each field."
    )
    batch_size: int = Field(default=100, ge=1, le=10_000)
    timeout: float = Field(default=10, gt=0, le=300, description="Seconds for one call.")
    calls_per_second: float = Field(default=20, ge=0.01)
    monthly_cap: int = Field(
        default=10_000, ge=0, le=10**9, description="Priced lookups for predictions in a month."
    )
    auth_header: str = Field(default="Authorization", pattern=r"^[A-Za-z0-9_.-]+$")
    auth_secret: str | None = Field(
        default=None, pattern=_HEADER_VALUE, repr=False, description="Its whole value."
    )
    ca_certificate: str | None = Field(default=None, min_length=1, repr=False)
    client_certificate: str | None = Field(default=None, min_length=1, repr=False)
    client_key: str | None = Field(default=None, min_length=1, repr=False)

    @property
    def columns(self) -> list[str]:
        return list(self.extra_columns)

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url).scheme != self.plain_scheme

    @property
    def address(self) -> str:
        return without_secrets(self.url)

    def public(self) -> dict[str, Any]:
        shown = self.model_dump(mode="json", exclude=set(FROM_FILES))
        present = {f"has_{name}": value is not None for name, value in self if name in FROM_FILES}
        return shown | present | {"url": self.address}

    @field_validator("extra_columns", mode="before")
    @classmethod
    def _list_keeps_names(cls, columns: object) -> object:
        return {str(name): name for name in columns} if isinstance(columns, list) else columns

    @field_validator("url")
    @classmethod
    def _url_is_whole(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            is_whole = bool(parts.hostname) and parts.port != 0
            (parts.hostname or "").encode("idna")
        except ValueError:  # Its message may quote a password.
            is_whole = False
        if not is_whole or parts.scheme not in (cls.plain_scheme, f"{cls.plain_scheme}s"):
            raise ValueError(f"it must look like {cls.plain_scheme}s://HOST:PORT")
        return url

    @model_validator(mode="after")
    def _certificates_fit(self) -> Self:
        if (self.client_certificate is None) != (self.client_key is None):
            raise ValueError("client_certificate and client_key go together")
        if (self.ca_certificate or self.client_certificate) and not self.uses_tls:
            raise ValueError(f"certificates need a URL that starts with {self.plain_scheme}s://")
        return self


class HttpRules(RemoteRules):
    """An endpoint that takes and returns JSON. Paths are keys joined by dots; "" is the whole."""

    plain_scheme: ClassVar[str] = "http"

    kind: Literal["http"] = "http"
    field_names: dict[ItemField, str] = Field(
        default_factory=dict, description="Other names for the fields; an empty one is not sent."
    )
    items_path: str = Field(default="items", description="Where the request holds its list.")
    labels_path: str = Field(default="labels", description="Where the response holds its list.")
    label_path: str = Field(default="", description="Where each entry holds its label.")
    id_path: str = Field(
        default="", description="Where each entry holds its item's id, if it does."
    )

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        names = [self.field_names.get(field, field) for field in ITEM_FIELDS]
        sent = [name for name in (*names, *self.extra_columns.values()) if name]
        if not sent or len(set(sent)) < len(sent):
            raise ValueError("at least one field must be sent, each under a name of its own")
        if self.id_path and not (self.label_path and self.field_names.get("id", "id")):
            raise ValueError("id_path needs label_path, and the id to be sent")
        return self


class GrpcRules(RemoteRules):
    """A server that implements `askless.v1.RuleSystemService`."""

    plain_scheme: ClassVar[str] = "grpc"

    kind: Literal["grpc"] = "grpc"

    @field_validator("url")
    @classmethod
    def _url_is_host_and_port(cls, url: str) -> str:
        if not re.fullmatch(r"\w+://[^/@?#]+:\d+/?", url):
            raise ValueError("it must be a host and a port alone, as in grpcs://HOST:PORT")
        return url


class LanguageModel(RemoteRules):
    """An OpenAI-compatible chat endpoint. Its `url` usually ends in /v1."""

    plain_scheme: ClassVar[str] = "http"
    default_price: ClassVar[float] = 0.01
    reads_whole_row: ClassVar[bool] = True
    decides_answers: ClassVar[set[str]] = {
        *("kind", "version", "model", "prompt", "parameters"),
        *("examples", "fields", "extra_columns"),
    }

    kind: Literal["language_model"] = "language_model"
    model: str = Field(pattern=_NOT_BLANK, max_length=200)
    in_house: StrictBool = Field(description="If not, it gets only what a vendor would.")
    show_all_texts: bool = Field(
        default=False, description="An outside model may see every text, masked, shared or not."
    )
    api_key: str | None = Field(default=None, pattern=_HEADER_VALUE, repr=False)
    prompt: str = Field(
        default="You sort a bank's transactions into classes.",
        max_length=20_000,
        description="How the instructions begin; classes and guidelines follow.",
    )
    examples: int = Field(default=0, ge=0, le=20, description="Nearest answered items to show.")
    fields: list[Literal["amount", "date"]] = Field(default=[], description="Sent with the text.")
    structured_output: bool = Field(default=True, description="Ask for it, until it is refused.")
    parameters: dict[str, JsonValue] = Field(
        default={"temperature": 0, "max_tokens": 100}, description="Added to each request."
    )
    concurrency: int = Field(default=8, ge=1, le=64, description="Requests at once.")
    batch_size: int = Field(default=64, ge=1, le=10_000, description="Replies recorded together.")
    timeout: float = Field(default=60, gt=0, le=300, description="Seconds for one request.")
    calls_per_second: float = Field(default=100, ge=0.01)

    @property
    def is_outside(self) -> bool:
        return not self.in_house

    @property
    def is_restricted(self) -> bool:
        return self.is_outside and not self.show_all_texts

    @model_validator(mode="before")
    @classmethod
    def _says_where_it_runs(cls, settings: object) -> object:
        if isinstance(settings, dict) and "in_house" not in settings:
            raise ValueError(
                "state in_house = true if the model runs inside the bank, or else in_house = false"
            )
        return settings

    @field_validator("url")
    @classmethod
    def _url_is_the_base(cls, url: str) -> str:
        if urlsplit(url).path.rstrip("/").endswith("/completions"):
            raise ValueError("leave out /chat/completions, as in https://HOST/v1")
        return url

    @field_validator("parameters")
    @classmethod
    def _leave_the_request_alone(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if own := parameters.keys() & {"model", "messages", "response_format", "stream", "n"}:
            raise ValueError(f"askless sets {min(own)} itself")
        return parameters

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.api_key and self.auth_secret:
            raise ValueError("give api_key or auth_secret, not both")
        if self.is_restricted and self.extra_columns:
            raise ValueError("an outside model gets extra_columns only with show_all_texts")
        if self.is_outside and not (self.uses_tls or is_private(urlsplit(self.url).hostname or "")):
            raise ValueError("an outside model's url must start with https://")
        return self


RuleSpec = Annotated[
    ColumnRules | KeywordRules | HttpRules | GrpcRules | LanguageModel, Field(discriminator="kind")
]
_ANY_SPEC: TypeAdapter[RuleSpec] = TypeAdapter(RuleSpec)


def load_rule_spec(settings: object, where: str = "The rule system") -> RuleSpec:
    """The spec for what `model_dump` gave or a user wrote. Errors quote no setting's value."""
    try:
        return _ANY_SPEC.validate_python(settings)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    setting = ".".join(str(part) for part in first["loc"][1:])
    cause = {
        "extra_forbidden": "there is no such setting",
        "missing": "it must be given",
        "string_pattern_mismatch": "it is blank or holds a character that is not allowed",
    }.get(first["type"], first["msg"].removeprefix("Value error, "))
    raise InvalidInputError(f"{where} has a wrong {setting or 'setting'}: {cause}.")


def with_monthly_cap(spec: RuleSpec, cap: int) -> RuleSpec:
    if not spec.is_remote:
        raise InvalidInputError("A column or a keyword table needs no call, and so has no cap.")
    return load_rule_spec(spec.model_dump() | {"monthly_cap": cap})


def check_rule_spec(spec: RuleSpec, class_names: Iterable[str]) -> None:
    """Refuse a spec that names an unknown class, or whose patterns or certificates cannot work."""
    classes = {class_key(name) for name in class_names}
    for code, name in spec.codes.items():
        if class_key(name) and class_key(name) not in classes:
            raise InvalidInputError(f"The code {code!r} stands for {name!r}, which is not a class.")
    if isinstance(spec, KeywordRules):
        _check_keywords(spec.keywords, classes | {class_key(code) for code in spec.codes})
    elif isinstance(spec, RemoteRules) and spec.uses_tls:
        make_tls_context(spec.ca_certificate, spec.client_certificate, spec.client_key)


def _check_keywords(keywords: list[KeywordRule], known: set[str]) -> None:
    from askless.sources.matching import is_usable_regex

    for number, keyword in enumerate(keywords, start=1):
        where = f"Line {keyword.line or number} of the keyword table"
        if class_key(keyword.label) not in known:
            raise InvalidInputError(
                f"{where} names {keyword.label!r}, which is not a class. "
                "Correct it, or add it to the classes."
            )
        if keyword.regex and not is_usable_regex(keyword.pattern):
            raise InvalidInputError(
                f"{where} has a regular expression that cannot be used: {keyword.pattern}. "
                "Check its brackets; look-arounds and back-references are not supported."
            )
