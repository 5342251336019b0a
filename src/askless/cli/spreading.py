"""Spreading a model's fields into a command's options, and gathering their values again."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic.fields import FieldInfo
from typer import Option

from askless.api import access, people, projects
from askless.cli import new_project
from askless.cli.flags import set_only
from askless.domain.project_settings import flat_fields, nested
from askless.files import options

_MODELS = vars(access) | vars(people) | vars(projects) | vars(options) | vars(new_project)


def _absolute(path: str) -> str:
    """The trainer does not share this command's working folder."""
    found = Path(path).expanduser()
    return str(found.resolve()) if path not in ("auto", "none") and found.exists() else path


def _text_of(path: str) -> str:
    from askless.files.sources import Source

    return b"".join(block for _, block in Source(Path(path), None).blocks()).decode().strip()


# Where a flag is more than its field's name and value: its name, what it takes, and how to read it.
_UNUSUAL: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "fields": ("--field", "COL", list),
    "share_when": ("--share-when", "COL[=VALUE]", lambda given: [one for one in given if one]),
    "origin": ("--from", "PROJECT", str),
    "guidelines": ("--guidelines", "FILE", _text_of),
    "encoder": ("--encoder", "NAME", _absolute),
    "base_vectors": ("--base-vectors", "FILE", _absolute),
}


def spread(command: Callable[..., None]) -> Callable[..., None]:
    hints = get_type_hints(command, localns=_MODELS, include_extras=True)
    models = {name: hint for name, hint in hints.items() if hasattr(hint, "model_fields")}
    parameters = []
    for name, own in signature(command).parameters.items():
        if name in models:
            parameters += [_option(*named) for named in flat_fields(models[name]).items()]
        else:
            parameters.append(own.replace(kind=Parameter.KEYWORD_ONLY))

    def gathered(**values: Any) -> None:
        for name, model in models.items():
            given = set_only(**{field: values.pop(field) for field in flat_fields(model)})
            given |= {field: _UNUSUAL[field][2](given[field]) for field in given.keys() & _UNUSUAL}
            values[name] = model.model_validate(nested(model, given))
        command(**values)

    gathered.__doc__ = command.__doc__
    gathered.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {one.name: one.annotation for one in parameters}
    return gathered


def _option(name: str, field: FieldInfo) -> Parameter:
    """Left out, it is None, so that its default stays the model's. The model checks its value."""
    if name == "name":
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=str)
    kind, metavar = _plain(field.annotation), None
    names: list[str] = []
    if get_origin(kind) is Literal:
        kind, metavar = str, "|".join(get_args(kind))
    elif get_origin(kind) is list:
        metavar = "<repeatable>"
    if name in _UNUSUAL:
        *names, metavar, _ = _UNUSUAL[name]
    usual = None if field.is_required() else field.get_default(call_default_factory=True)
    about = (field.description or "") + (f" Default: {usual}." if usual else "")
    variable = "ASKLESS_ENCODER" if name == "encoder" and usual else None  # not for a change
    option = Option(*names, metavar=metavar, help=about, envvar=variable, show_default=False)
    default = Parameter.empty if field.is_required() else None
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, option]
    )


def _plain(kind: Any) -> Any:
    """The type without None and constraints."""
    origin, inner = get_origin(kind), [part for part in get_args(kind) if part is not NoneType]
    if origin in (Annotated, Union, UnionType):
        return _plain(inner[0])
    return list[_plain(inner[0])] if origin is list else kind  # type: ignore[misc]
