"""Rows of a user's pandas or polars frame, in its own library."""

from collections.abc import Sequence
from typing import Any

from askless.domain.user_frames import Frame, is_pandas


def take(frame: Frame, places: Sequence[int]) -> Frame:
    return frame.iloc[list(places)].copy() if is_pandas(frame) else frame[list(places)]


def rows_as_dicts(frame: Frame) -> list[dict[Any, Any]]:
    return list(frame.to_dict("records") if is_pandas(frame) else frame.to_dicts())
