"""A project's rule systems."""

from fastapi import Request

from askless.api.projects import NewRuleSystem, RuleSystem, RuleSystemChange
from askless.sources.spec_files import read_keyword_rules
from askless.sources.specs import KeywordRules
from askless_gateway.access import MIB, Call, PathId, ProjectName, Who, allow, guarded_router
from askless_gateway.bodies import FILE_BODY, FileName, read_small_file

router = guarded_router("rule systems")

_PATH = "/projects/{project}/rule-systems"


@router.post(_PATH, status_code=201, **allow(Who.ADMIN, body_bytes=16 * MIB))
async def add_rule_system(call: Call, project: ProjectName, body: NewRuleSystem) -> RuleSystem:
    return await call.ask(call.store.AddRuleSystem, RuleSystem, project, body)


@router.patch(_PATH + "/{id}", **allow(Who.ADMIN, body_bytes=16 * MIB))
async def change_rule_system(
    call: Call, project: ProjectName, id: PathId, body: RuleSystemChange
) -> RuleSystem:
    """After a new version, column or keyword table, old lookups and trust no longer count."""
    return await call.ask(call.store.ChangeRuleSystem, RuleSystem, project, body, id=id)


@router.delete(_PATH + "/{id}", status_code=204, **allow(Who.ADMIN))
async def remove_rule_system(call: Call, project: ProjectName, id: PathId) -> None:
    await call.store.RemoveRuleSystem(call.passed_on(project, id=id))


@router.post("/keyword-tables", **allow(Who.ADMIN, body_bytes=16 * MIB, **FILE_BODY))
async def read_keyword_table(request: Request, name: FileName = "keywords") -> KeywordRules:
    """Reads a keyword table into a rule system's `spec`. Nothing is stored."""
    return await read_small_file(request, name, read_keyword_rules)
