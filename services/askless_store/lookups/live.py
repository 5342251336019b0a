"""The last word before lookups are sent, and the books of those that are made for predictions."""

from collections import Counter
from datetime import UTC, datetime

from askless.errors import UnavailableError
from askless.sources.replies import Unanswered
from askless.sources.specs import RemoteRules
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.disclosures.operations import log_lookups
from askless_store.lookups.cache import cached_codes, remember
from askless_store.lookups.queries import count_codes, count_tokens, find_rule_system, spec_of
from askless_store.lookups.tables import RuleSystem
from askless_store.projects.tables import Project
from askless_store.registry import reads, writes
from askless_store.rounds.phases import Phase


@reads
def get_cached_codes(db: Db, project: Project, request: pb.CacheKeys) -> pb.CachedCodes:
    rules = find_rule_system(db, project, request.rule_system)
    cached = cached_codes(db, rules, list(request.keys))
    return pb.CachedCodes(codes={key: pb.Code(code=code) for key, code in cached.items()})


@writes
def clear_lookups(db: Db, project: Project, request: pb.Departure) -> pb.Clearance:
    """Counted before they are sent, under the project's lock, so no two replicas pass the cap."""
    rules = find_rule_system(db, project, request.rule_system)
    is_outside = spec_of(rules).is_outside
    if is_outside and not _is_still_cleared(project, rules, request):
        raise UnavailableError("What may leave the bank has just changed.")
    clearance = pb.Clearance(rows=len(request.rows), month=this_month())
    if not request.batch:
        _count(db, project, rules, clearance)
    if is_outside:
        log_lookups(db, project, rules.name, request.batch, request.rows[: clearance.rows])
    return clearance


@writes
def settle_live_lookups(db: Db, project: Project, request: pb.LiveLookups) -> None:
    """Those that an outage kept from being answered no longer count against the cap."""
    rules = find_rule_system(db, project, request.rule_system)
    answered = {key: code for key, code in request.codes.items() if not code.unanswered}
    rules.live_lookups += len(answered)
    if request.clearance.month == rules.month:
        unused = sum(code.unanswered == Unanswered.LATE for code in request.codes.values())
        rules.lookups_in_month -= unused
    count_tokens(rules, request.tokens)
    remember(db, project, rules, answered)
    count_codes(rules, Counter(code.code for code in answered.values() if code.code))


def this_month() -> str:
    return f"{datetime.now(UTC):%Y-%m}"


def monthly_cap(rules: RuleSystem) -> int | None:
    """None where lookups for predictions cost nothing."""
    spec = spec_of(rules) if rules.is_remote and rules.price else None
    return spec.monthly_cap if isinstance(spec, RemoteRules) else None


def lookups_this_month(rules: RuleSystem) -> int:
    return rules.lookups_in_month if rules.month == this_month() else 0


def is_capped(rules: RuleSystem) -> bool:
    """A cap of 0 turns the lookups off on purpose, and is not reported as used up."""
    return 0 < (monthly_cap(rules) or 0) <= lookups_this_month(rules)


def _count(db: Db, project: Project, rules: RuleSystem, clearance: pb.Clearance) -> None:
    used, cap = lookups_this_month(rules), monthly_cap(rules)
    if cap is not None:
        clearance.rows = min(clearance.rows, max(cap - used, 0))
    rules.month, rules.lookups_in_month = clearance.month, used + clearance.rows
    if clearance.rows and rules.lookups_in_month == cap:
        log_event(db, project, "rule_system.capped", name=rules.name, monthly_cap=cap)


def _is_still_cleared(project: Project, rules: RuleSystem, request: pb.Departure) -> bool:
    """Whether the policy by which the rules service chose and masked the rows still holds."""
    files = project.preparation
    sharing = files.sharing_folder if files.sharing_items == project.next_item else None
    return (
        project.planning.phase != Phase.ERASING
        and request.revision == rules.revision
        and request.sharing == (sharing or "")
        and list(request.share_when) == project.settings.share_when
    )
