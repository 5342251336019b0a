"""Keys are random, and only their hashes are stored. Links and sessions stand for a key."""

import secrets
import time
from hashlib import sha256

from sqlalchemy import ColumnElement, Select, delete, or_, select

from askless.api import access as api
from askless.errors import ConflictError, InvalidInputError, NotFoundError, UnauthenticatedError
from askless.runtime.rpc.wire import actor
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.access.tables import Key
from askless_store.database import Db
from askless_store.projects.queries import find_project, project_of
from askless_store.projects.tables import Project
from askless_store.queries import shown
from askless_store.registry import reads, writes
from askless_store.tasks.queries import find_annotator

_LIFETIMES = {"link": 7 * 86_400, "session": 7 * 86_400}
_REFUSAL = "The key is unknown, expired or revoked."


def issue_key(
    db: Db,
    name: str,
    role: str,
    project: Project | None,
    annotator: int | None = None,
    *,
    secret: str | None = None,
    **columns: object,
) -> api.IssuedKey:
    secret = secret or f"ask_{secrets.token_urlsafe(32)}"
    row = Key(
        token=secrets.token_hex(8),
        digest=_digest(secret),
        name=name,
        role=role,
        project_id=project.id if project else None,
        annotator=annotator,
        **columns,
    )
    db.add(row)
    db.flush()
    return api.IssuedKey(**dict(_shown(db, row)), key=secret)


def install_admin_key(db: Db, secret: str) -> None:
    """The first key comes from the settings. Once revoked it stays so."""
    if db.scalar(select(Key).filter_by(digest=_digest(secret))) is None:
        issue_key(db, "admin", "admin", None, secret=secret)


@reads
def authenticate(db: Db, request: pb.Secret) -> pb.Principal:
    return _principal(db, _valid(db, request.secret, Key.kind != "link"))


@writes
def create_key(db: Db, call: pb.Call, new: api.NewKey) -> api.IssuedKey:
    project = find_project(db, new.project) if new.project else None
    if new.role != "admin" and project is None:
        raise InvalidInputError("Only an admin's key can be for all projects: name a project.")
    if (new.role == "annotator") != bool(new.annotator):
        raise InvalidInputError("An annotator's key, and no other, names an annotator.")
    annotator = None
    if project and new.annotator:
        annotator = find_annotator(db, project, new.annotator).number
    key = issue_key(db, new.name, new.role, project, annotator)
    log_event(db, project, "key.created", id=key.id, name=key.name, role=key.role)
    return key


@reads
def get_own_key(db: Db, call: pb.Call) -> api.Key:
    return _shown(db, db.scalars(select(Key).filter_by(token=call.caller.key)).one())


@reads
def list_keys(db: Db, call: pb.Call) -> api.Keys:
    rows = db.scalars(_in_scope(db, call).order_by(Key.id)).all()
    return api.Keys(keys=[_shown(db, row) for row in rows])


@writes
def rotate_key(db: Db, call: pb.Call, rotation: api.Rotation) -> api.IssuedKey:
    old = _find(db, call)
    project = project_of(db, old)
    ends = time.time() + rotation.grace_seconds
    old.expires_at = min(ends, old.expires_at or ends)
    key = issue_key(db, old.name, old.role, project, old.annotator)
    log_event(db, project, "key.rotated", id=old.token, new_id=key.id)
    return key


@writes
def revoke_key(db: Db, call: pb.Call) -> None:
    key = _find(db, call)
    for_all = select(Key).filter_by(kind="api", role="admin", project_id=None, expires_at=None)
    if db.scalars(for_all.with_for_update()).all() == [key]:
        raise ConflictError("This is the last key for all projects: rotate it instead.")
    key.expires_at = time.time()
    log_event(db, project_of(db, key), "key.revoked", id=key.token, name=key.name)


@writes
def create_link(db: Db, call: pb.Call, new: api.NewLink) -> pb.Pass:
    """The key's earlier links end, and on request the sessions that they opened."""
    key = _find(db, call)
    kinds = ("link", "session") if new.end_sessions else ("link",)
    db.execute(delete(Key).where(Key.parent == key.token, Key.kind.in_(kinds)))
    log_event(db, project_of(db, key), "link.created", id=key.token, name=key.name)
    return _stand_in(db, key, "link")


@writes
def open_session(db: Db, request: pb.Secret) -> pb.Pass:
    """For a link, which it spends, or a key. Not for a session, which could then last for ever."""
    key = _valid(db, request.secret, Key.kind != "session", lock=True)
    if key.kind == "link":
        key.expires_at = 0
    else:
        actor.set(f"{key.name} ({key.token})")
        log_event(db, project_of(db, key), "session.opened", id=key.token, name=key.name)
    return _stand_in(db, key, "session")


@writes
def end_session(db: Db, request: pb.Secret) -> None:
    db.execute(delete(Key).filter_by(digest=_digest(request.secret), kind="session"))


def _stand_in(db: Db, key: Key, kind: str) -> pb.Pass:
    principal, ends = _principal(db, key), time.time() + _LIFETIMES[kind]
    own = {"kind": kind, "parent": principal.key, "expires_at": ends}
    issued = issue_key(
        db, key.name, key.role, project_of(db, key), key.annotator, secret=None, **own
    )
    return pb.Pass(principal=principal, secret=issued.key, expires_at=ends)


def _digest(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def _is_live() -> ColumnElement[bool]:
    return or_(Key.expires_at.is_(None), Key.expires_at > time.time())


def _valid(db: Db, secret: str, kind: ColumnElement[bool], *, lock: bool = False) -> Key:
    query = select(Key).where(Key.digest == _digest(secret), kind, _is_live())
    key = db.scalar(query.with_for_update() if lock else query)
    if key is None:
        raise UnauthenticatedError(_REFUSAL)
    if key.parent and not db.scalar(select(Key).where(Key.token == key.parent, _is_live())):
        raise UnauthenticatedError(_REFUSAL)
    return key


def _in_scope(db: Db, call: pb.Call) -> Select[Key]:
    query = select(Key).where(Key.kind == "api", _is_live())
    if call.caller.HasField("project"):
        query = query.filter_by(project_id=find_project(db, call.caller.project).id)
    return query


def _find(db: Db, call: pb.Call) -> Key:
    key = db.scalar(_in_scope(db, call).filter_by(token=call.name))
    if key is None:
        raise NotFoundError(f"There is no key {call.name!r}.")
    return key


def _shown(db: Db, key: Key) -> api.Key:
    project = project_of(db, key)
    return shown(api.Key, key, id=key.token, project=project and project.name)


def _principal(db: Db, key: Key) -> pb.Principal:
    project = project_of(db, key)
    return pb.Principal(
        key=key.parent or key.token,
        name=key.name,
        role=key.role,
        project=project.name if project else None,
        annotator=key.annotator,
    )
