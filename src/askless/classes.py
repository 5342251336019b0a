"""Classes, and the one way in which their names are compared."""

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
