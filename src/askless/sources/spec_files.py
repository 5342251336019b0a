"""From what a user gives as `--rules` to a spec. Light to import, like `specs`."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from askless.errors import InvalidInputError
from askless.sources.specs import FROM_FILES, KeywordRule, KeywordRules, RuleSpec, load_rule_spec


def parse_rule_spec(text: str) -> tuple[str, RuleSpec]:
    """A name and a spec for `column:NAME`, a URL, a settings file or a keyword table's path."""
    if text.lower().startswith("column:"):
        column = text.partition(":")[2].strip()
        return column, load_rule_spec({"kind": "column", "column": column})
    if "://" in text:
        spec = load_rule_spec({"kind": _kind_of(text), "url": text.strip()})
        return str(urlsplit(text.strip()).hostname), spec
    path = Path(text)
    if not os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` raises on a name too long)
        raise InvalidInputError(
            "The rule system must be column:NAME, a URL with its scheme, a keyword table or a "
            f"settings file; there is no file {path.name.partition('?')[0]!r}."
        )
    if path.suffix.lower() in (".json", ".toml"):
        settings = _read_settings(path)
        return str(settings.pop("name", path.stem)), load_rule_spec(settings, path.name)
    return path.stem, read_keyword_rules(path, name=path.name)


def read_keyword_rules(path: Path, *, name: str) -> KeywordRules:
    from askless.files.lists import read_keyword_table

    keywords = [
        {field: getattr(keyword, field) for field in KeywordRule.model_fields}
        for keyword in read_keyword_table(path, name=name)
    ]
    return cast(KeywordRules, load_rule_spec({"kind": "keywords", "keywords": keywords}, name))


def _kind_of(url: object) -> str:
    return "grpc" if str(url).strip().lower().startswith("grpc") else "http"


def _read_settings(path: Path) -> dict[str, Any]:
    parse = tomllib.loads if path.suffix.lower() == ".toml" else json.loads
    try:
        settings = parse(_read_text(path))
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        raise InvalidInputError(f"{path.name} cannot be read: {error}.") from None
    if not isinstance(settings, dict) or not settings.keys() & {"kind", "url"}:
        raise InvalidInputError(f"{path.name} must hold a rule system's settings, such as its url.")
    for name in FROM_FILES:
        if file := settings.pop(f"{name}_file", None):
            if name in settings:
                raise InvalidInputError(f"{path.name} gives both {name} and {name}_file.")
            settings[name] = _read_text(path.parent / str(file)).strip()
    kind = "language_model" if "model" in settings else _kind_of(settings.get("url"))
    return {"kind": kind} | settings


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} must be saved as UTF-8 text.") from None
