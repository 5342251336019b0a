"""Links and browser sessions. Each stands for a key, unless single sign-on opened it."""

import time

from sqlalchemy import delete, select

from askless.api import access as api
from askless.domain.states import ProjectState
from askless.errors import ConflictError, ForbiddenError
from askless.runtime.rpc.wire import actor
from askless.v1 import store_pb2 as pb
from askless_store.access.keys import (
    digest_of,
    end_keys,
    find_key,
    issue_key,
    principal_of,
    valid_key,
)
from askless_store.access.log import log_event
from askless_store.access.tables import Key
from askless_store.database import Db
from askless_store.projects.queries import lock_project, project_of
from askless_store.projects.tables import Project
from askless_store.registry import reads, writes
from askless_store.tasks.annotators import enrol, ever_named
from askless_store.tasks.queries import find_annotator
from askless_store.tasks.tables import Annotator

_WEEK = 7 * 86_400


@writes
def create_link(db: Db, call: pb.Call, new: api.NewLink) -> pb.Pass:
    """The key's earlier links end, and on request the sessions that they opened."""
    key = find_key(db, call)
    kinds = ("link", "session") if new.end_sessions else ("link",)
    db.execute(delete(Key).where(Key.parent == key.token, Key.kind.in_(kinds)))
    log_event(db, project_of(db, key), "link.created", id=key.token, name=key.name)
    return _issue(db, "link", principal_of(db, key), project_of(db, key))


@writes
def revoke_links(db: Db, project: Project, call: pb.Call) -> None:
    annotator = find_annotator(db, project, call.name)
    end_keys(db, project, annotator.number, "link", "session")
    log_event(db, project, "links.revoked", name=annotator.name)


@reads
def read_link(db: Db, request: pb.Secret) -> pb.Principal:
    """Whom a link or a key would sign in. It spends nothing."""
    return principal_of(db, valid_key(db, request.secret, Key.kind != "session"))


@writes
def open_session(db: Db, request: pb.Secret) -> pb.Pass:
    """For a link, which it spends, or a key. Not for a session, which could then last for ever."""
    key = valid_key(db, request.secret, Key.kind != "session", lock=True)
    if key.kind == "link":
        key.expires_at = 0
    who, project = principal_of(db, key), project_of(db, key)
    actor.set(f"{who.name} ({who.key})")
    log_event(db, project, "session.opened", id=who.key, name=who.name)
    return _issue(db, "session", who, project)


@writes
def open_labelling_session(db: Db, project: Project, call: pb.Call) -> pb.Pass:
    """An admin labels as the annotator of the same name, for as long as they are an admin."""
    # The first admin is the same person as the annotator that `askless label` makes.
    name = "me" if call.caller.name == "admin" else call.caller.name
    annotator = ever_named(db, project, name)
    if annotator is None or annotator.removed:
        annotator = enrol(db, project, name, expert=True)
    if not _labels_in_house(annotator):
        raise ConflictError(f"The annotator {name!r} is switched off, or is a vendor.")
    who = pb.Principal(key=call.caller.key, name=name, role="annotator", annotator=annotator.number)
    return _issue(db, "session", who, project)


@writes
def open_personal_sessions(db: Db, person: pb.Person) -> pb.Passes:
    """One for each grant. A grant for a project that does not exist yet is passed over."""
    actor.set(f"{person.name} ({person.subject})")
    existing = set(db.scalars(select(Project.name).where(Project.state != ProjectState.ERASED)))
    opened = pb.Passes()
    for grant in sorted(person.grants, key=lambda grant: grant.project):  # The order of the locks.
        if grant.project and grant.project not in existing:
            continue
        project = lock_project(db, grant.project) if grant.project else None
        who = pb.Principal(name=person.name, role=grant.role)
        if project and grant.role == "annotator":
            annotator = ever_named(db, project, who.name) or enrol(db, project, who.name)
            if not _labels_in_house(annotator):
                continue
            who.annotator = annotator.number
        session = _issue(db, "session", who, project, person.session_seconds)
        log_event(db, project, "session.opened", id=session.principal.key, role=grant.role)
        opened.passes.append(session)
    if not opened.passes:
        raise ForbiddenError(
            f"{person.name} has no role here. Ask an admin of askless which group you need."
        )
    return opened


@writes
def end_session(db: Db, request: pb.Secret) -> None:
    db.execute(delete(Key).filter_by(digest=digest_of(request.secret), kind="session"))


def _labels_in_house(annotator: Annotator) -> bool:
    return annotator.active and not annotator.external


def _issue(
    db: Db, kind: str, who: pb.Principal, project: Project | None, seconds: float = _WEEK
) -> pb.Pass:
    ends = time.time() + seconds
    own = {"kind": kind, "parent": who.key or None, "expires_at": ends}
    issued = issue_key(db, who.name, who.role, project, who.annotator or None, secret=None, **own)
    row = db.scalars(select(Key).filter_by(token=issued.id)).one()
    return pb.Pass(principal=principal_of(db, row), secret=issued.key, expires_at=ends)
