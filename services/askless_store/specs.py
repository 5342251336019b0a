"""A rule system's spec, as its row keeps it."""

import json
from collections import Counter

from askless.sources.specs import RuleSpec, load_rule_spec
from askless_store.tables import RuleSystem

MAX_CODES = 1_000


def spec_of(rules: RuleSystem) -> RuleSpec:
    return load_rule_spec(json.loads(rules.spec))


def set_spec(rules: RuleSystem, spec: RuleSpec) -> None:
    rules.spec, rules.public_spec = spec.model_dump_json(), json.dumps(spec.public())
    rules.is_remote = spec.is_remote


def count_codes(rules: RuleSystem, counts: dict[str, int]) -> None:
    """Tally what it said, so that the status can name the codes that match no class."""
    total = Counter(rules.code_counts) + Counter(counts)
    rules.code_counts = dict(total.most_common(MAX_CODES))
