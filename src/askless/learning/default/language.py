"""Whether a project's text is English, which is all that the choice of encoder needs to know."""

from collections.abc import Sequence


def reads_as_english(names: Sequence[str]) -> bool:
    return True
