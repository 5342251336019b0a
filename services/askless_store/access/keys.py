"""Keys are random, and only their hashes are stored."""

import secrets
import time
from hashlib import sha256

from sqlalchemy import ColumnElement, Select, or_, select, update

from askless.api import access as api
from askless.errors import ConflictError, InvalidInputError, NotFoundError, UnauthenticatedError
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.access.tables import Key
from askless_store.database import Db
from askless_store.projects.queries import find_project, project_of
from askless_store.projects.tables import Project
from askless_store.queries import shown
from askless_store.registry import reads, writes
from askless_store.tasks.queries import find_annotator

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
        digest=digest_of(secret),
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
    if db.scalar(select(Key).filter_by(digest=digest_of(secret))) is None:
        issue_key(db, "admin", "admin", None, secret=secret)


@reads
def authenticate(db: Db, request: pb.Secret) -> pb.Principal:
    return principal_of(db, valid_key(db, request.secret, Key.kind != "link"))


@writes
def create_key(db: Db, call: pb.Call, new: api.NewKey) -> api.IssuedKey:
    project = find_project(db, new.project) if new.project else None
    if new.role not in ("admin", "viewer") and project is None:
        raise InvalidInputError("Only an admin or a viewer can be for all projects: name one.")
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
    old = find_key(db, call)
    project = project_of(db, old)
    ends = time.time() + rotation.grace_seconds
    old.expires_at = min(ends, old.expires_at or ends)
    key = issue_key(db, old.name, old.role, project, old.annotator)
    log_event(db, project, "key.rotated", id=old.token, new_id=key.id)
    return key


@writes
def revoke_key(db: Db, call: pb.Call) -> None:
    key = find_key(db, call)
    for_all = select(Key).filter_by(kind="api", role="admin", project_id=None, expires_at=None)
    if db.scalars(for_all.with_for_update()).all() == [key]:
        raise ConflictError("This is the last key for all projects: rotate it instead.")
    key.expires_at = time.time()
    log_event(db, project_of(db, key), "key.revoked", id=key.token, name=key.name)


@reads
def get_key_holder(db: Db, call: pb.Call) -> pb.Principal:
    return principal_of(db, find_key(db, call))


def end_keys(db: Db, project: Project, annotator: int, *kinds: str) -> None:
    own = update(Key).filter_by(project_id=project.id, annotator=annotator)
    db.execute(own.where(Key.kind.in_(kinds), _is_live()).values(expires_at=0))


def digest_of(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def _is_live() -> ColumnElement[bool]:
    return or_(Key.expires_at.is_(None), Key.expires_at > time.time())


def valid_key(db: Db, secret: str, kind: ColumnElement[bool], *, lock: bool = False) -> Key:
    query = select(Key).where(Key.digest == digest_of(secret), kind, _is_live())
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


def find_key(db: Db, call: pb.Call) -> Key:
    key = db.scalar(_in_scope(db, call).filter_by(token=call.name))
    if key is None:
        raise NotFoundError(f"There is no key {call.name!r}.")
    return key


def _shown(db: Db, key: Key) -> api.Key:
    project = project_of(db, key)
    return shown(api.Key, key, id=key.token, project=project and project.name)


def _way_in(db: Db, key: Key) -> "pb.Principal.Way.ValueType":
    if key.kind == "api":
        return pb.Principal.WAY_KEY
    stands_for_key = key.parent and db.scalar(select(Key).filter_by(token=key.parent, kind="api"))
    return pb.Principal.WAY_LINK if stands_for_key else pb.Principal.WAY_SINGLE_SIGN_ON


def principal_of(db: Db, key: Key) -> pb.Principal:
    project = project_of(db, key)
    annotator = find_annotator(db, project, key.annotator) if project and key.annotator else None
    return pb.Principal(
        key=key.parent or key.token,
        name=key.name,
        role=key.role,
        project=project.name if project else None,
        annotator=key.annotator,
        external=bool(annotator and annotator.external),
        way=_way_in(db, key),
    )
