"""All that the default method sets by hand. docs/method.md lists the entries.

A `Normal` is the prior of a parameter that every round fits. Sizes of blocks, which change memory
and no result, stay beside their loops; those of the features belong to the feature version.
"""

from math import log
from typing import NamedTuple


class Normal(NamedTuple):
    mean: float
    deviation: float


# The kernel.
TEXT_PRIOR = {
    "log_ngrams": Normal(log(0.3), 0.7),  # these two against the weight of the meaning
    "log_words": Normal(log(0.15), 0.7),
    "log_smoothing": Normal(log(0.4), 1.0),
    "logit_lead": Normal(-2.0, 2.0),
}
LOG_FIELD_WEIGHT = Normal(log(0.1), 1.2)
# An exception is put down to its exact text, until answers about one text differ.
EXCEPTION_PRIOR = {"log_wording": Normal(log(0.3), 1.0), "log_noise": Normal(log(0.12), 1.0)}

# The sources. The log odds that a label is right have a coefficient for each of these.
RELIABILITY_PRIOR = {
    "intercept": Normal(0.0, 0.7),
    "overuse": Normal(-1.0, 0.5),
    "size": Normal(1.0, 1.0),  # Wide, so that a record on heavy groups says little of rare ones.
    "by_class": Normal(0.0, 0.7),
}
WITH_OTHERS = Normal(0.7, 0.3)  # the weight of a label beside another source's
FEEDBACK_PRIOR = {
    "intercept": Normal(0.4, 1.0),
    "lead": Normal(1.5, 0.5),
    "rows": Normal(-0.25, 0.1),
    "answers": Normal(-0.7, 0.3),
}
SOURCE_NOISE = 0.4

# The calibrator.
CALIBRATOR_PRIOR = {
    "log_scale": Normal(0.0, 0.3),
    "log_knee": Normal(log(0.18), 0.7),
    "size_slope": Normal(0.05, 0.15),
    "answers_slope": Normal(0.0, 0.15),
    "unseen_slope": Normal(0.0, 0.3),
    "vote_slope": Normal(0.0, 0.3),
    "vote_weight": Normal(0.5, 0.2),
    "neighbour_weight": Normal(0.5, 0.1),
    "logit_outliers": Normal(-4.2, 0.5),
}

# What an answer or a lookup is worth.
STEP = 0.33  # how far a neighbour's logits move, as a share of what small scores' would
NEIGHBOURS_WEIGHT = 0.5  # their gains are less sure than those of the group that is asked about
OVERLAP = 3  # a pick leaves (1 - influence) ** OVERLAP of what a neighbour could gain
OWN_ROW = 0.2  # the asked row against others: a text seen n times will come again less often
HIDDEN_MINORITY = 0.1  # the impurity that any group of several rows may have, until it is asked
# Lookups of answered groups measure a priced source: so many at first, for at most this share of
# the budget, and later for this share of the spending.
TRIAL_LOOKUPS = (40, 0.1, 0.03)
PAYS = 3  # times an answer's value for money, from which lookups go before people
NEGLIGIBLE_GAIN = 1e-3  # in rows put right: nothing is bought or asked for less
MOST_SKIPS = 3  # of a group, before it is left alone

# Bounds on the work of a round.
MOST_EXACT = 4000  # answers in their regression; that of the sources has two thirds as many groups
MOST_BY_TERMS = 100_000  # further groups that people have labelled
TUNING_SAMPLE = 384  # answers that the kernel is fitted on; twice as many if there are columns
IN_VIEW = 4000  # groups that a round looks at
CANDIDATES = 768  # rows whose answers it imagines
NEIGHBOURS = 48  # rows on which it adds up what each of those would gain
