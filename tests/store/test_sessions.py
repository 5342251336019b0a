import pytest

from askless.errors import ForbiddenError, UnauthenticatedError
from askless.v1 import store_pb2 as pb
from tests.store.conftest import NAME

WEEK = 7 * 86_400


def is_in_force(store, session):
    try:
        return bool(store.stub.Authenticate(pb.Secret(secret=session.secret)))
    except UnauthenticatedError:
        return False


def test_a_link_and_its_session_each_last_a_week(store, clock):
    key = store.create().ask("ListKeys").keys[0]
    asked = pb.Call(name=key.id, body="{}")
    link = pb.Secret(secret=store.stub.CreateLink(asked).secret)
    clock(WEEK - 60)
    assert store.stub.ReadLink(link).name == "ann"
    session = store.stub.OpenSession(link)
    late = pb.Secret(secret=store.stub.CreateLink(asked).secret)
    clock(WEEK - 60)
    assert is_in_force(store, session)
    clock(61)
    assert not is_in_force(store, session)
    with pytest.raises(UnauthenticatedError):
        store.stub.OpenSession(late)


def test_a_persons_labelling_ends_with_their_session_and_stays_ended_once_removed(store, clock):
    def sign_on(role, name="lead"):
        grants = [pb.Principal(role=role, project=NAME)]
        person = pb.Person(name=name, subject="s1", grants=grants, session_seconds=3_600)
        return store.stub.OpenPersonalSessions(person).passes[0]

    store.create().annotator("vendor", external=True)
    admin = sign_on("admin")
    labelling = store.stub.OpenLabellingSession(pb.Call(caller=admin.principal, project=NAME))
    assert labelling.principal.way == pb.Principal.WAY_SINGLE_SIGN_ON
    assert labelling.principal.annotator == sign_on("annotator").principal.annotator
    assert is_in_force(store, labelling)
    clock(3_601)
    assert not (is_in_force(store, admin) or is_in_force(store, labelling))

    store.ask("RemoveAnnotator", name="lead")
    for name in ("lead", "vendor"):
        with pytest.raises(ForbiddenError, match="no role"):
            sign_on("annotator", name)
