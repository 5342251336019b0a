"""What remote sources have said, by a digest of what they were sent."""

from collections.abc import Mapping

from sqlalchemy import select

from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.lookups.tables import CachedCode, RuleSystem
from askless_store.projects.tables import Project
from askless_store.rounds.phases import Phase


def cached_codes(db: Db, rules: RuleSystem, keys: list[str]) -> dict[str, str | None]:
    query = select(CachedCode.key, CachedCode.code).filter_by(rule_system_id=rules.id)
    return {row.key: row.code for row in db.execute(query.where(CachedCode.key.in_(keys)))}


def remember(db: Db, project: Project, rules: RuleSystem, codes: Mapping[str, pb.Code]) -> None:
    # The recovery of a suspended source must be seen at once.
    if rules.suspended or project.planning.phase == Phase.ERASING:
        return
    known = cached_codes(db, rules, list(codes))
    db.add_all(
        CachedCode(rule_system_id=rules.id, key=key, code=code_text(code))
        for key, code in codes.items()
        if key not in known and not code.unanswered
    )


def code_text(code: pb.Code) -> str | None:
    return code.code if code.HasField("code") else None
