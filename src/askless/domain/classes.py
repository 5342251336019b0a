"""Classes, their parents, and the one way in which their names are compared.

A class's name is unique in its project, and is the label in answers and exports. Its parent only
groups it: models learn classes, and a parent's probability is the sum of its classes'.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

UNCLASSIFIABLE = "unclassifiable"  # the label of an item that nobody could tell

# The last ">" parts the levels, unless it belongs to an arrow or to ">=".
_PATH = re.compile(r"(.*[^\s<>=-])\s*>\s*([^\s>=][^>]*)")


@dataclass(frozen=True)
class ClassInfo:
    """The id is stable within a project, through renames and merges."""

    id: int
    name: str
    description: str = ""
    parent: str | None = None

    @property
    def leaf(self) -> str:
        """Its name below its parent: `Other`, for `Food > Other`."""
        above, leaf = split_path(self.name)
        return leaf if self.parent and class_key(above) == class_key(self.parent) else self.name

    @property
    def path(self) -> str:
        """Both levels, as in `Food > Groceries`."""
        return f"{self.parent} > {self.leaf}" if self.parent else self.name


def class_key(name: str) -> str:
    """What is left of a class name once case and spacing are set aside."""
    return " ".join(name.casefold().split())


def split_path(name: str) -> tuple[str, str]:
    """The parent, or an empty one, and the rest."""
    found = _PATH.fullmatch(name.strip())
    return (found[1], found[2]) if found else ("", name)


def with_parents(classes: Sequence[ClassInfo]) -> list[ClassInfo]:
    """A new class list as a project keeps it. An empty parent says that a class has none.

    A name such as `Food > Groceries` stays as it is, and gives the class its parent. A name that
    stands under two parents becomes its path, since a label must name one class.
    """
    paths = {info: split_path(info.name) for info in classes if info.parent is None}
    if any(info.parent for info in classes) or _are_levels(paths.values()):
        classes = [replace(one, parent=paths[one][0]) if one in paths else one for one in classes]
    spellings: dict[str, str] = {}
    parents = [(info.parent or "").strip() for info in classes]
    parents = [spellings.setdefault(class_key(parent), parent) for parent in parents]
    uses = Counter(class_key(info.name) for info in classes)
    placed = (replace(one, parent=p or None) for one, p in zip(classes, parents, strict=True))
    return [replace(one, name=one.path) if uses[class_key(one.name)] > 1 else one for one in placed]


def _are_levels(paths: Iterable[tuple[str, str]]) -> bool:
    """`Transfers > 1000` alone is a comparison, and makes no list one of two levels."""
    split = [(class_key(parent), leaf) for parent, leaf in paths if parent]
    return any(leaf[0].isalpha() for _, leaf in split) or len(dict(split)) < len(split)


def parents_of(classes: Iterable[ClassInfo]) -> dict[int, str]:
    """Each class's parent, by id; one that has none is its own. Empty for a list of one level."""
    classes = list(classes)
    spellings = {class_key(info.parent): info.parent for info in classes if info.parent}
    if not spellings:
        return {}
    return {
        info.id: info.parent or spellings.get(class_key(info.name), info.name) for info in classes
    }


@dataclass(frozen=True)
class ClassNames:
    """Names as they are now, which may differ from those that a model was fitted with."""

    by_id: dict[int, str]  # a merged class has the name of the one that it merged into
    ids: dict[str, int]  # by `class_key` of each present or former name, and of other spellings
    parents: dict[int, str] = field(default_factory=dict)  # `parents_of`, for the ids of `by_id`

    @classmethod
    def of(
        cls,
        classes: Iterable[ClassInfo],
        merged: Mapping[int, int] | None = None,
        former_names: Iterable[tuple[str, int]] = (),
    ) -> "ClassNames":
        """A class also answers to its path and, if no other class has it, to its leaf."""
        known = {info.id: info for info in classes}
        kept = {class_id: (merged or {}).get(class_id, class_id) for class_id in known}
        meanings: dict[str, set[int]] = {}
        for info in known.values():
            for spelling in (info.leaf, info.path):
                meanings.setdefault(class_key(spelling), set()).add(kept[info.id])
        ids = {key: min(found) for key, found in meanings.items() if len(found) == 1}
        for name, class_id in (*former_names, *((info.name, info.id) for info in known.values())):
            ids[class_key(name)] = kept[class_id]
        parents = parents_of(info for info in known.values() if kept[info.id] == info.id)
        return cls(
            by_id={class_id: known[now].name for class_id, now in kept.items()},
            ids=ids,
            parents={class_id: parents[now] for class_id, now in kept.items() if parents},
        )
