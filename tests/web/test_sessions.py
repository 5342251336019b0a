import re

import httpx
import pytest

from askless.api.access import NewKey
from askless_gateway import web
from askless_gateway.gatekeeper import SESSION_COOKIE

ANYONE = {"nobody", "admin", "project admin", "annotator", "back office", "other admin", "viewer"}
ADMINS = {"admin", "project admin"}
READERS = ADMINS | {"viewer"}
WHO_MAY = {
    "GET /": ANYONE - {"nobody"},
    "GET /docs": ANYONE - {"nobody"},
    "GET /new": {"admin"},
    "POST /new/audit": {"admin"},
    "GET /log": {"admin"},
    "GET /projects/{project}": READERS,
    "GET /projects/{project}/items": ADMINS,
    "GET /projects/{project}/classes": READERS,
    "GET /projects/{project}/sources": READERS,
    "GET /projects/{project}/people": READERS,
    "GET /projects/{project}/versions": READERS,
    "GET /projects/{project}/predictions": READERS,
    "GET /projects/{project}/ledger": READERS,
    "GET /projects/{project}/log": READERS,
    "GET /projects/{project}/settings": ADMINS,
    "POST /projects/{project}/label-myself": ADMINS,
    "GET /projects/{project}/import": ADMINS,
    "GET /projects/{project}/rule-errors": ADMINS,
    "GET /projects/{project}/evaluation": ADMINS,
    "GET /projects/{project}/report.html": READERS,
    "GET /projects/{project}/label": {"annotator"},
    "GET /sign-in": ANYONE,
    "POST /sign-in": ANYONE,
    "POST /sign-in/preview": ANYONE,
    "POST /sign-in/start": ANYONE,
    "GET /sign-in/callback": ANYONE,
    "POST /sign-in/callback": ANYONE,
    "POST /sign-out": ANYONE - {"nobody"},
    "GET /static/{name}": ANYONE,
}


@pytest.fixture(scope="module")
def projects(system, tmp_path_factory):
    return [system.new_project(tmp_path_factory.mktemp("web"), rows=20) for _ in range(2)]


@pytest.fixture
def visitor(system):
    """The browser's part, without a browser."""
    headers = {"Origin": system.url, "Accept": "text/html"}
    with httpx.Client(base_url=system.url, headers=headers, timeout=60) as client:
        yield client


def link(system, key_id=None):
    url = system.admin.sign_in_link(key_id or system.admin.own_key().id).url
    return {"secret": url.partition("#")[2]}


def token_of(page):
    return {"X-CSRF-Token": re.search(r'name="csrf-token" content="(\w+)"', page.text)[1]}


def test_each_role_gets_its_own_pages_alone(system, projects):
    own, other = projects

    def key(role, project):
        return system.admin.create_key(NewKey(name="k", role=role, project=project.name)).key

    keys = {
        "nobody": "unknown",
        "admin": system.key,
        "project admin": key("admin", own),
        "other admin": key("admin", other),
        "back office": key("back_office", own),
        "viewer": key("viewer", own),
        "annotator": own.annotator("matrix").key,
    }
    routes = [f"{m} {r.path}" for router in web.ROUTERS for r in router.routes for m in r.methods]
    allowed = {route: set() for route in routes}
    for who, secret in keys.items():
        with system.http(secret) as client:
            for route in routes:
                method, path = route.format(project=own.name, name="base.css").split()
                status = client.request(method, path).status_code
                assert status < 500
                if status not in (401, 403):
                    allowed[route].add(who)
    assert allowed == WHO_MAY


@pytest.mark.parametrize(
    ("origin", "secure"),
    [("https://askless.bank.example", True), (None, True), ("http://localhost:8000", False)],
)
def test_the_cookie_is_secure_unless_the_browser_is_on_this_machine(system, origin, secure):
    headers = {"Origin": origin} if origin else {}
    reply = httpx.post(f"{system.url}/sign-in", json=link(system), headers=headers)
    flags = set(reply.headers["set-cookie"].lower().split("; "))
    assert {"httponly", "samesite=strict"} <= flags
    assert ("secure" in flags) == secure


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://askless.bank.example"},
        {"Origin": "http://localhost.bank.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_refused_sign_in_does_not_use_the_link_up(system, visitor, headers):
    once = link(system)
    assert visitor.post("/sign-in", json=once, headers=headers).status_code == 403
    assert visitor.post("/sign-in", json=once).status_code == 200
    assert visitor.post("/sign-in", json=once).status_code == 401


def test_a_key_signs_in_but_a_session_cannot_prolong_itself(system, visitor):
    assert visitor.post("/sign-in", json={"secret": system.key}).json() == {"next": "/"}
    session = visitor.cookies[SESSION_COOKIE]
    assert session != system.key
    assert visitor.post("/sign-in", json={"secret": session}).status_code == 401


def test_one_browser_holds_several_sessions_and_signs_out_of_all(system, projects, visitor):
    for key_id in (None, *(project.annotator("both").key_id for project in projects)):
        visitor.post("/sign-in", json=link(system, key_id))
    first, second = (token_of(visitor.get(f"/projects/{p.name}/label")) for p in projects)
    admin = token_of(visitor.get(f"/projects/{projects[0].name}"))

    def statuses(method, path, **body):
        tokens = ({}, {"X-CSRF-Token": "0" * 64}, admin, first, second)
        return [visitor.request(method, path, headers=t, json=body).status_code for t in tokens]

    assert statuses("PATCH", projects[0].path, budget=70) == [403, 403, 200, 403, 403]
    assert statuses("POST", f"{projects[0].path}/leases") == [403, 403, 403, 200, 403]

    sessions = list(visitor.cookies.values())
    assert visitor.post("/sign-out").status_code == 403
    assert visitor.post("/sign-out", headers=first).status_code == 204
    assert not visitor.cookies
    assert [system.http(secret).get("/v1/me").status_code for secret in sessions] == [401] * 3


def test_errors_are_pages_for_people_and_problems_for_scripts(system, visitor):
    signed_out = visitor.get("/projects/cards")
    assert (signed_out.status_code, "<h1>Sign in</h1>" in signed_out.text) == (401, True)
    visitor.post("/sign-in", json=link(system))
    missing = visitor.get("/projects/<b>")
    assert missing.status_code == 404
    assert "&lt;b&gt;" in missing.text
    assert visitor.get("/projects/nowhere", headers={"Accept": "*/*"}).json()["status"] == 404
    for path in ("/no/such/page", "/log?after=x", "/v1/jobs/gone/file"):
        assert "<h1>Not found</h1>" in visitor.get(path).text


def test_the_reference_has_every_operation_and_no_dead_link(system):
    with system.http() as client:
        page, openapi = client.get("/docs").text, client.get("/openapi.json").json()
    ids = set(re.findall(r' id="([^"]+)"', page))
    assert {op["operationId"] for path in openapi["paths"].values() for op in path.values()} <= ids
    assert set(re.findall(r'href="#([^"]+)"', page)) <= ids
    assert "FRESHWAY MARKET #214" in page
    assert not re.search(r'(src|href)="(https?:)?//', page)
