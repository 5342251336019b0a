"""People who err: what their answers are worth, and whom to ask next."""

from askless.learning.people.assignment import assign, share_of
from askless.learning.people.weighing import Crowd, needs_prior, weigh_answers

__all__ = ["Crowd", "assign", "needs_prior", "share_of", "weigh_answers"]
