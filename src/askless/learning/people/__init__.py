"""People who err: what their answers are worth, and whom to ask next."""

from askless.learning.people.assignment import assign, share_of
from askless.learning.people.second_looks import second_looks
from askless.learning.people.weighing import Crowd, needs_prior, weigh_answers, weigh_at_first

__all__ = [
    "Crowd",
    "assign",
    "needs_prior",
    "second_looks",
    "share_of",
    "weigh_answers",
    "weigh_at_first",
]
