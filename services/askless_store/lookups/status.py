"""What the status says of the sources' use, and of what keeps them from being asked."""

from collections.abc import Iterator
from typing import Any

from askless.errors import InvalidInputError
from askless.privacy.policy import check_share_when
from askless.sources.replies import Unanswered
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.lookups.live import is_capped, lookups_this_month, monthly_cap
from askless_store.lookups.queries import is_language_model, is_restricted, rule_systems_of
from askless_store.lookups.tables import Lookup, RuleSystem
from askless_store.projects.tables import Project
from askless_store.queries import count_of, rows_of


def usage_of(rules: RuleSystem) -> dict[str, Any]:
    """Fields of its `RuleSystemStatus`."""
    return {
        "live_lookups": rules.live_lookups,
        "live_lookups_this_month": lookups_this_month(rules),
        "monthly_cap": monthly_cap(rules),
        "input_tokens": rules.input_tokens,
        "output_tokens": rules.output_tokens,
    }


def source_problems(db: Db, project: Project) -> Iterator[str]:
    files = project.preparation
    shares_nothing = 0 < files.sharing_items == project.next_item and not files.shareable_items
    for rules in rule_systems_of(db, project):
        if is_capped(rules):
            yield (
                f"{rules.name!r} has had this month's {monthly_cap(rules):,} lookups for "
                "predictions, so the model answers without it. `askless rules change "
                "--monthly-cap` allows more."
            )
        if is_language_model(rules) and (failed := _failed_if_many(db, project, rules)):
            yield (
                f"{rules.name!r} gave no whole reply about {failed:,} of the items, which cost "
                "nothing and count as abstentions. It may need a higher max_tokens."
            )
        if shares_nothing and is_restricted(rules):
            yield (
                f"{rules.name!r} is outside the bank, and no item may leave. Declare the rows "
                "whose payee is a business with `askless configure --share-when`."
            )
    if declared := project.settings.share_when:  # It may have been set before any import.
        try:
            check_share_when(declared, {c for r in rows_of(db, Import, project) for c in r.columns})
        except InvalidInputError as error:
            yield str(error)


def _failed_if_many(db: Db, project: Project, rules: RuleSystem) -> int:
    """A few texts trip up any model, and are not worth a line."""
    own = Lookup.rule_system_id == rules.id, Lookup.epoch == rules.epoch
    failed = count_of(db, Lookup, project, *own, Lookup.unanswered == Unanswered.FAILED)
    return failed if failed and 2 * failed >= count_of(db, Lookup, project, *own) else 0
