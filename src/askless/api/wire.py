"""Between the API's types and the gRPC messages, whose fields have the same names."""

from typing import Any, TypeVar

from google.protobuf.message import Message
from pydantic import BaseModel

from askless.api.base import WIRE
from askless.errors import InvalidInputError

M = TypeVar("M", bound=Message)
B = TypeVar("B", bound=BaseModel)


def to_wire(kind: type[M], body: BaseModel, **more: Any) -> M:
    try:
        fields = body.model_dump(mode="json", context=WIRE, exclude=set(more))
        return kind(**fields, **more)
    except ValueError:
        raise InvalidInputError("The request holds text that is not valid Unicode.") from None


def from_wire(kind: type[B], message: Message, **more: Any) -> B:
    return kind.model_validate(plain(message) | more, context=WIRE)


def plain(message: Message) -> dict[str, Any]:
    """Unlike `MessageToDict`, this keeps numbers as numbers and gives None for what is absent."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.is_repeated:
            value = dict(value) if hasattr(value, "items") else list(map(_plain_value, value))
        elif field.has_presence and not message.HasField(field.name):
            value = None
        fields[field.name] = _plain_value(value)
    return fields


def _plain_value(value: Any) -> Any:
    return plain(value) if isinstance(value, Message) else value
