"""The published method, kept faithful as the yardstick. This package is a `Method`.

Rauch, Huseljic and Sick, "Enhancing Active Learning with Weak Supervision and Transfer Learning by
Leveraging Information and Knowledge Sources" (2022).
"""

from askless.learning.paper.model import fit, load_model
from askless.learning.paper.routing import route
from askless.learning.paper.selection import rank
from askless.learning.paper.vectors import build_space, load_space

__all__ = ["build_space", "fit", "load_model", "load_space", "rank", "route"]
