"""Field types, and how they differ between HTTP and the gRPC contracts behind it."""

import json
import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    WrapSerializer,
)

from askless.domain.money import MAX_AMOUNT, to_millionths, to_units
from askless.errors import InvalidInputError

# The context for validating from, and dumping for, a gRPC message.
WIRE = {"wire": True}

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


def _whole_millionths(amount: float) -> float:
    try:
        to_millionths(amount)
    except InvalidInputError as error:
        raise ValueError(str(error)) from None
    return amount


# Serializers state no return type, or the schema would show it in place of the field's.
def _money_to_wire(amount: Any, dump: SerializerFunctionWrapHandler, info: SerializationInfo):  # type: ignore[no-untyped-def]
    return to_millionths(amount) if info.context is WIRE else dump(amount)


def _money_from_wire(amount: Any, info: ValidationInfo) -> Any:
    return to_units(amount) if info.context is WIRE else amount


def _json_to_wire(value: Any, dump: SerializerFunctionWrapHandler, info: SerializationInfo):  # type: ignore[no-untyped-def]
    return json.dumps(dump(value)) if info.context is WIRE else dump(value)


def _json_from_wire(value: Any, info: ValidationInfo) -> Any:
    return json.loads(value) if info.context is WIRE else value


def _list_to_wire(names: Any, dump: SerializerFunctionWrapHandler, info: SerializationInfo):  # type: ignore[no-untyped-def]
    return {"names": names} if info.context is WIRE else dump(names)


Price = Annotated[
    float,
    Field(ge=0, le=MAX_AMOUNT),
    AfterValidator(_whole_millionths),
    WrapSerializer(_money_to_wire),
]
Money = Annotated[float, BeforeValidator(_money_from_wire)]
TO_JSON = WrapSerializer(_json_to_wire)
FROM_JSON = BeforeValidator(_json_from_wire)

Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_plain_name)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Columns = Annotated[list[Label], Field(max_length=50)]
NewColumns = Annotated[Columns, WrapSerializer(_list_to_wire)]
Id = Annotated[int, Field(ge=0, lt=2**53)]
Token = Annotated[str, Field(min_length=1, max_length=100)]
LeaseSeconds = Annotated[int, Field(ge=1, le=14 * 86_400)]


class Problem(Reply):
    """An error, as RFC 9457 describes it."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
