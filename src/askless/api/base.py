"""The kinds of field that the API's shapes share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from askless.domain.money import MAX_AMOUNT, to_millionths
from askless.errors import InvalidInputError

MAX_BATCH = 1_000


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Reply(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


def example(*values: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(values)})


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_]([\w .@+-]*[\w.+-])?", name):
        raise ValueError("start with a letter or digit, then use those, spaces and _ . @ + -")
    return name


def _personal_name(name: str) -> str:
    if not (name[0].isalnum() and name.isprintable()) or "/" in name or name.endswith(" "):
        raise ValueError("start with a letter or digit, end with no space, and use no /")
    return name


def _whole_millionths(amount: float) -> float:
    try:
        to_millionths(amount)
    except InvalidInputError as error:
        raise ValueError(str(error)) from None
    return amount


Price = Annotated[float, Field(ge=0, le=MAX_AMOUNT), AfterValidator(_whole_millionths)]

Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_plain_name)]
PersonalName = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_personal_name)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Id = Annotated[int, Field(ge=0, lt=2**53)]
Token = Annotated[str, Field(min_length=1, max_length=100)]
