"""Keys, roles and limits."""

import re

import httpx
import pytest

from askless.api.access import NewKey
from askless.client import Client
from askless.errors import ConflictError, ForbiddenError, NotFoundError, UnauthenticatedError
from askless_gateway.access import guarded_router
from askless_gateway.app import ROUTERS
from harness.embedded import Embedded

P = "/v1/projects/{project}"
ALL, ADMIN, OFFICE, ANNOTATOR = "admin of all", "admin", "back_office", "annotator"
VIEWER, VIEWER_OF_ALL = "viewer", "viewer of all"
ADMINS, STAFF, VIEWERS = {ALL, ADMIN}, {ALL, ADMIN, OFFICE}, {VIEWER, VIEWER_OF_ALL}

# Written out by hand, so that a new route fails until someone has decided who may call it.
MATRIX = {
    "GET /healthz": None,
    "GET /readyz": None,
    "GET /openapi.json": STAFF | VIEWERS | {ANNOTATOR},
    "GET /v1/me": STAFF | VIEWERS | {ANNOTATOR},
    "GET /v1/events": {ALL, VIEWER_OF_ALL},
    "POST /v1/projects": {ALL},
    "GET /v1/projects": STAFF | VIEWERS,
    "POST /v1/keys": ADMINS,
    "GET /v1/keys": ADMINS,
    "POST /v1/keys/{id}/rotate": ADMINS,
    "POST /v1/keys/{id}/links": ADMINS,
    "DELETE /v1/keys/{id}": ADMINS,
    "POST /v1/class-lists": ADMINS,
    "POST /v1/keyword-tables": ADMINS,
    "POST /v1/uploads": STAFF,
    "POST /v1/inspections": STAFF,
    "GET /v1/jobs/{id}": STAFF,
    "GET /v1/jobs/{id}/file": STAFF,
    f"POST {P}/leases": {ANNOTATOR},
    f"GET {P}/leases": {ANNOTATOR},
    f"POST {P}/leases/renew": {ANNOTATOR},
    f"POST {P}/leases/release": {ANNOTATOR},
    f"POST {P}/answers": {ANNOTATOR},
    f"POST {P}/batches": {ANNOTATOR},
    f"POST {P}/batches/answers": {ANNOTATOR},
    f"GET {P}/classes": STAFF | VIEWERS | {ANNOTATOR},
    f"GET {P}/ledger": ADMINS | VIEWERS | {ANNOTATOR},
    f"GET {P}/statement": ADMINS | VIEWERS | {ANNOTATOR},
    f"PUT {P}/items/{{item}}/label": ADMINS | {ANNOTATOR},
    f"DELETE {P}/items/{{item}}/label": ADMINS | {ANNOTATOR},
    f"POST {P}/reviews": ADMINS,
    f"DELETE {P}/reviews": ADMINS,
    f"POST {P}/feedback": STAFF,
    f"GET {P}": STAFF | VIEWERS,
    f"GET {P}/status": STAFF | VIEWERS,
    f"GET {P}/monitoring": STAFF | VIEWERS,
    f"GET {P}/models": STAFF | VIEWERS,
    f"POST {P}/predictions": STAFF,
    f"POST {P}/file-predictions": STAFF,
    f"POST {P}/items": STAFF,
    f"POST {P}/imports": STAFF,
    f"POST {P}/rule-errors": STAFF,
    f"POST {P}/model-exports": STAFF,
    f"PATCH {P}": ADMINS,
    f"POST {P}/start": ADMINS,
    f"POST {P}/pause": ADMINS,
    f"POST {P}/exports": ADMINS,
    f"POST {P}/answer-exports": ADMINS,
    f"POST {P}/rule-fixes": STAFF,
    f"POST {P}/copies": {ALL},
    f"GET {P}/relatives": ADMINS,
    f"GET {P}/imports/{{id}}/pushes": ADMINS,
    f"POST {P}/erasures": ADMINS,
    f"POST {P}/readmissions": ADMINS,
    f"DELETE {P}/imports/{{id}}": ADMINS,
    f"POST {P}/imports/{{id}}/reread": ADMINS,
    f"POST {P}/items/search": ADMINS,
    f"POST {P}/classes": ADMINS,
    f"PATCH {P}/classes/{{id}}": ADMINS,
    f"POST {P}/classes/{{id}}/merge": ADMINS,
    f"POST {P}/rule-systems": ADMINS,
    f"PATCH {P}/rule-systems/{{id}}": ADMINS,
    f"DELETE {P}/rule-systems/{{id}}": ADMINS,
    f"POST {P}/annotators": ADMINS,
    f"GET {P}/annotators": ADMINS | VIEWERS,
    f"PATCH {P}/annotators/{{name}}": ADMINS,
    f"DELETE {P}/annotators/{{name}}": ADMINS,
    f"DELETE {P}/annotators/{{name}}/links": ADMINS,
    f"POST {P}/models/{{id}}/measurements": ADMINS,
    f"PUT {P}/models/pin": ADMINS,
    f"POST {P}/evaluations": STAFF,
    f"POST {P}/models/rollback": ADMINS,
    f"GET {P}/events": ADMINS | VIEWERS,
    f"GET {P}/disclosures": ADMINS | VIEWERS,
    f"POST {P}/webhooks": ADMINS | {ANNOTATOR},
    f"GET {P}/webhooks": ADMINS | {ANNOTATOR},
    f"DELETE {P}/webhooks/{{id}}": ADMINS | {ANNOTATOR},
    f"DELETE {P}": ADMINS,
}


def keys_for(project):
    def issue(role):
        new = NewKey(name=role, role=role, project=project.name)
        return project.system.admin.create_key(new).key

    staff = {role: issue(role) for role in (ADMIN, OFFICE, VIEWER)}
    return staff | {ANNOTATOR: project.annotator(expert=True).key}


def test_every_route_is_in_the_matrix():
    routes = {f"{m} {r.path}" for router in ROUTERS for r in router.routes for m in r.methods}
    assert routes == MATRIX.keys()


def test_a_route_that_names_no_role_cannot_be_added():
    with pytest.raises(TypeError, match="who may call it"):
        guarded_router("test").get("/unguarded")(lambda: None)


def test_each_route_admits_its_roles_and_no_other(system, tmp_path):
    project = system.new_project(tmp_path, rows=20)
    auditor = system.admin.create_key(NewKey(name="auditor", role=VIEWER))
    own = {VIEWER_OF_ALL: auditor.key} | keys_for(project) | {ALL: system.key}
    foreign = keys_for(system.new_project(tmp_path, rows=20))
    with httpx.Client(base_url=system.url) as http:

        def status(route, key):
            method, path = route.replace("{project}", project.name).split()
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return http.request(method, re.sub(r"{\w+}", "1", path), headers=headers).status_code

        for route, roles in MATRIX.items():
            if roles is None:
                assert status(route, None) not in (401, 403, 500), route
                continue
            assert status(route, None) == status(route, "ask_unknown") == 401, route
            if "{project}" in route:
                assert {status(route, key) for key in foreign.values()} == {403}, route
            for role, key in own.items():
                code = status(route, key)
                assert (code == 403) == (role not in roles), (route, role, code)
                assert code not in (401, 500), (route, role)


def test_keys_are_stored_hashed_and_can_be_rotated_and_revoked(system, tmp_path):
    project = system.new_project(tmp_path, rows=20)
    old = project.annotator()
    old.open_leases()
    stored = b"".join(path.read_bytes() for path in system.data.glob("askless.db*"))
    assert old.key_id.encode() in stored
    assert old.key.encode() not in stored

    second = system.admin.rotate_key(old.key_id, grace_seconds=600)
    old.open_leases()
    third = system.admin.rotate_key(second.id)
    Client(system.url, third.key).project(project.name).open_leases()
    system.admin.revoke_key(third.id)
    for ended in (second, third):
        with pytest.raises(UnauthenticatedError):
            Client(system.url, ended.key).own_key()
    with pytest.raises(ConflictError, match="last key"):
        system.admin.revoke_key(system.admin.own_key().id)


def test_an_admin_of_one_project_cannot_reach_beyond_it(system, tmp_path):
    project, other = (system.new_project(tmp_path, rows=20) for _ in range(2))
    limited = Client(system.url, keys_for(project)[ADMIN])
    assert [p.name for p in limited.projects()] == [project.name]
    assert {key.project for key in limited.list_keys()} == {project.name}
    for scope in (None, other.name):
        with pytest.raises(ForbiddenError):
            limited.create_key(NewKey(name="wider", role="admin", project=scope))
    for act in (limited.rotate_key, limited.revoke_key, limited.sign_in_link):
        with pytest.raises(NotFoundError):
            act(system.admin.own_key().id)


def test_the_back_office_cannot_fetch_an_admins_export(finished):
    system = finished.system
    job = system.http().post(f"{finished.path}/exports", json={}).json()["id"]
    assert system.http().get(f"/v1/jobs/{job}?wait=60").json()["state"] == "done"
    office = system.admin.create_key(NewKey(name="o", role=OFFICE, project=finished.name))
    assert system.http(office.key).get(f"/v1/jobs/{job}/file").status_code == 404


def test_bodies_and_batches_past_their_limits_are_refused(system, tmp_path):
    project = system.new_project(tmp_path, rows=20)
    http, path = system.http(project.annotator().key), f"{project.path}/answers"
    many = {"answers": [{"task": "t", "label": "x"}] * 1_001}
    in_chunks = (b" " * 65_536 for _ in range(20))
    for reply in (
        http.post(path, json=many),
        http.post(f"{project.path}/leases", json={"count": 1_001}),
        http.post(path, content=b" " * 2**21),
        http.post(path, content=in_chunks, headers={"content-type": "application/json"}),
    ):
        assert reply.status_code == 413
        assert reply.headers["content-type"] == "application/problem+json"


def test_too_many_requests_get_429_and_a_time_to_retry(tmp_path):
    with Embedded(tmp_path / "data", requests_per_second=5) as system:
        replies = [system.http().get("/v1/me") for _ in range(30)]
        limited = [reply for reply in replies if reply.status_code == 429]
        assert limited
        assert limited[0].headers["retry-after"] == "1"
        assert system.admin.own_key().role == "admin"  # The client waits as it is told.


def test_a_rule_systems_secrets_are_never_returned(system, tmp_path):
    url = "https://user:PASSWORD@127.0.0.1:1/classify?token=PASSWORD"
    spec = {"kind": "http", "url": url, "auth_secret": "Bearer PASSWORD"}
    project = system.new_project(tmp_path, rows=20, rule_systems=[{"name": "r", "spec": spec}])
    http = system.http()
    replies = [http.get(project.path + part) for part in ("", "/status", "/events")]
    wrong = {"name": "r2", "spec": spec | {"batch_size": 0}}
    replies += [http.get("/v1/projects"), http.post(f"{project.path}/rule-systems", json=wrong)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 200, 422]
    assert not any("PASSWORD" in reply.text for reply in replies)


def test_an_upload_is_its_projects_alone(system, tmp_path):
    ours, theirs = (system.new_project(tmp_path, rows=20) for _ in range(2))
    we, they = (system.http(keys_for(project)[OFFICE]) for project in (ours, theirs))
    content = ours.file.read_bytes()
    uploads = [
        we.post("/v1/uploads", content=content),
        system.http().post("/v1/uploads", content=content, params={"project": ours.name}),
        system.http().post("/v1/uploads", content=content),
    ]
    for upload, status in zip(
        (reply.json()["id"] for reply in uploads), (202, 202, 404), strict=True
    ):
        assert they.post("/v1/inspections", json={"upload": upload}).status_code == 404
        assert they.post(f"{theirs.path}/imports", json={"uploads": [upload]}).status_code == 404
        assert we.post("/v1/inspections", json={"upload": upload}).status_code == status
    named = {"project": ours.name}
    assert they.post("/v1/uploads", content=content, params=named).status_code == 403
    assert they.post("/v1/inspections", json={"upload": "any", **named}).status_code == 403


def test_a_new_link_ends_the_old_one_and_on_request_its_sessions(system, tmp_path):
    key_id = system.new_project(tmp_path, rows=20).annotator().key_id

    def sign_in(link):
        browser = httpx.Client(base_url=system.url, headers={"Origin": system.url})
        browser.post("/sign-in", json={"secret": link.url.partition("#")[2]})
        return browser

    lost, found = (system.admin.sign_in_link(key_id) for _ in range(2))
    assert sign_in(lost).get("/v1/me").status_code == 401
    finder = sign_in(found)
    system.admin.sign_in_link(key_id)
    assert finder.get("/v1/me").status_code == 200
    owner = sign_in(system.admin.sign_in_link(key_id, end_sessions=True))
    assert (finder.get("/v1/me").status_code, owner.get("/v1/me").status_code) == (401, 200)
