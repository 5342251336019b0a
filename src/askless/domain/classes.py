"""Classes, and the one way in which their names are compared."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class ClassInfo:
    """The id is stable within a project, through renames and merges."""

    id: int
    name: str
    description: str = ""


def class_key(name: str) -> str:
    """What is left of a class name once case and spacing are set aside."""
    return " ".join(name.casefold().split())


@dataclass(frozen=True)
class ClassNames:
    """Names as they are now, which may differ from those that a model was fitted with."""

    by_id: dict[int, str]  # a merged class has the name of the one that it merged into
    ids: dict[str, int]  # by `class_key` of each present or former name

    @classmethod
    def of(cls, classes: Iterable[ClassInfo]) -> "ClassNames":
        by_id = {info.id: info.name for info in classes}
        return cls(by_id, {class_key(name): class_id for class_id, name in by_id.items()})
