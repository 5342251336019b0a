"""Keys are random, and only their hashes are stored. Links and sessions stand for a key."""

import secrets
import time
from hashlib import sha256

from sqlalchemy import ColumnElement, delete, or_, select

from askless.errors import ConflictError, InvalidInputError, NotFoundError, UnauthenticatedError
from askless.runtime.rpc.wire import actor
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.records import find_annotator, find_project, log_event, to_message
from askless_store.registry import reads, writes
from askless_store.tables import Key, Project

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
) -> pb.Key:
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
    return _message(db, row, secret)


def install_admin_key(db: Db, secret: str) -> None:
    """The first key comes from the settings. Once revoked it stays so."""
    if db.scalar(select(Key).filter_by(digest=_digest(secret))) is None:
        issue_key(db, "admin", "admin", None, secret=secret)


@reads
def authenticate(db: Db, request: pb.Secret) -> pb.Key:
    return _message(db, _valid(db, request.secret, Key.kind != "link"))


@writes
def create_key(db: Db, request: pb.CreateKeyRequest) -> pb.Key:
    project = find_project(db, request.project) if request.HasField("project") else None
    if request.role != "admin" and project is None:
        raise InvalidInputError("Only an admin's key can be for all projects: name a project.")
    if (request.role == "annotator") != request.HasField("annotator"):
        raise InvalidInputError("An annotator's key, and no other, names an annotator.")
    annotator = None
    if project and request.HasField("annotator"):
        annotator = find_annotator(db, project, request.annotator).number
    key = issue_key(db, request.name, request.role, project, annotator)
    log_event(db, project, "key.created", id=key.id, name=key.name, role=key.role)
    return key


@reads
def list_keys(db: Db, request: pb.KeyScope) -> pb.Keys:
    query = select(Key).where(Key.kind == "api", _is_live()).order_by(Key.id)
    if request.HasField("project"):
        query = query.where(Key.project_id == find_project(db, request.project).id)
    return pb.Keys(keys=[_message(db, row) for row in db.scalars(query).all()])


@writes
def rotate_key(db: Db, request: pb.KeyRef) -> pb.Key:
    old = _find(db, request, Key.kind == "api")
    project = _project_of(db, old)
    ends = time.time() + request.grace_seconds
    old.expires_at = min(ends, old.expires_at or ends)
    key = issue_key(db, old.name, old.role, project, old.annotator)
    log_event(db, project, "key.rotated", id=old.token, new_id=key.id)
    return key


@writes
def revoke_key(db: Db, request: pb.KeyRef) -> pb.Empty:
    key = _find(db, request)
    for_all = select(Key).filter_by(kind="api", role="admin", project_id=None, expires_at=None)
    if db.scalars(for_all.with_for_update()).all() == [key]:
        raise ConflictError("This is the last key for all projects: rotate it instead.")
    key.expires_at = time.time()
    if key.kind == "api":
        log_event(db, _project_of(db, key), "key.revoked", id=key.token, name=key.name)
    return pb.Empty()


@writes
def create_link(db: Db, request: pb.KeyRef) -> pb.Key:
    """The key's earlier links end, and on request the sessions that they opened."""
    key = _find(db, request, Key.kind == "api")
    kinds = ("link", "session") if request.end_sessions else ("link",)
    db.execute(delete(Key).where(Key.parent == key.token, Key.kind.in_(kinds)))
    log_event(db, _project_of(db, key), "link.created", id=key.token, name=key.name)
    return _stand_in(db, key, "link", key.token)


@writes
def open_session(db: Db, request: pb.Secret) -> pb.Key:
    """For a link, which it spends, or a key. Not for a session, which could then last for ever."""
    key = _valid(db, request.secret, Key.kind != "session", lock=True)
    if key.kind == "link":
        key.expires_at = 0
    else:
        actor.set(f"{key.name} ({key.token})")
        log_event(db, _project_of(db, key), "session.opened", id=key.token, name=key.name)
    return _stand_in(db, key, "session", key.parent or key.token)


def _stand_in(db: Db, key: Key, kind: str, parent: str | None) -> pb.Key:
    return issue_key(
        db,
        key.name,
        key.role,
        _project_of(db, key),
        key.annotator,
        kind=kind,
        parent=parent,
        expires_at=time.time() + _LIFETIMES[kind],
    )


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


def _find(db: Db, request: pb.KeyRef, *where: ColumnElement[bool]) -> Key:
    query = select(Key).where(Key.token == request.id, _is_live(), *where)
    if request.HasField("project"):
        query = query.where(Key.project_id == find_project(db, request.project).id)
    key = db.scalar(query)
    if key is None:
        raise NotFoundError(f"There is no key {request.id!r}.")
    return key


def _project_of(db: Db, key: Key) -> Project | None:
    return db.get(Project, key.project_id) if key.project_id else None


def _message(db: Db, key: Key, secret: str | None = None) -> pb.Key:
    project = _project_of(db, key)
    return to_message(pb.Key, key, id=key.token, project=project and project.name, secret=secret)
