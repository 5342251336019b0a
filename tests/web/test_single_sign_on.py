"""As a bank runs it: behind https, with single sign-on, and with links for vendors alone."""

import base64
import json
import sqlite3
import time
from contextlib import closing
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from askless.api.people import NewAnnotator
from askless.errors import InvalidInputError
from askless_gateway.settings import load_sign_in_settings
from harness.browsing import answer, button, faults_of_access, fill_in, open_link, open_section
from harness.embedded import Embedded
from tests.web.servers import Ingress, Provider

GROUPS = {
    "data": ["admin"],
    "risk": ["viewer"],
    "cards-leads": ["admin:cards"],
    "clerks": ["annotator:cards", "annotator:loans", "annotator:not-yet"],
}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    folder, provider, ingress = tmp_path_factory.mktemp("bank"), Provider(), Ingress()
    settings = {
        "public_url": ingress.url,
        "links": "vendors",
        "oidc_issuer": provider.url,
        "oidc_client_id": "askless",
        "oidc_client_secret": "made-up",
        "oidc_groups": json.dumps(GROUPS),
    }
    with provider.running(), ingress.running(), Embedded(folder / "data", **settings) as bank:
        ingress.behind, bank.provider, bank.site = bank.port, provider, ingress.url
        (folder / "rows.csv").write_text("id,text\n1,Bakery\n2,Florist\n3,Butcher\n")
        for name in ("cards", "loans"):
            new = {"name": name, "budget": 9, "classes": [{"name": "a"}, {"name": "b"}]}
            bank.http().post("/v1/projects", json=new | {"options": {"audit": 0}})
        bank.admin.project("cards").import_files([folder / "rows.csv"])
        bank.admin.project("cards").start()
        provider.add("lead", "risk", "cards-leads", "unmapped")
        provider.add("clerk", "clerks")
        provider.add("nobody")
        provider.add("unverified", "data", email_verified=False)
        yield bank


def log_in(page, user):
    button(page, "Sign in with your work account").click()
    page.get_by_label("User").fill(user)
    button(page, "Log in").click()


def expire(bank, kind):
    with closing(sqlite3.connect(bank.data / "askless.db", timeout=30)) as db, db:
        db.execute("UPDATE keys SET expires_at = ? WHERE kind = ?", (time.time() - 1, kind))


def test_groups_give_roles_in_projects_and_the_log_names_the_person(page, new_page, bank):
    page.goto(f"{bank.site}/projects/cards/classes")
    assert not faults_of_access(page)
    log_in(page, "lead")
    fill_in(page, "Add a class", "Add", {"Name": "c"})  # on the page that was asked for
    expect(page.locator("#done")).to_have_text("Added c.")
    assert all(cookie["secure"] and cookie["httpOnly"] for cookie in page.context.cookies(page.url))
    open_section(page, "Log")
    expect(page.locator("#events tr", has_text="Class added")).to_contain_text("lead@bank.example")

    fill_in(page, "Invite", "Create a link", {"Name": "clerk@bank.example", "Price": "2"})
    expect(page.get_by_label("Sign-in link")).to_have_value(f"{bank.site}/sign-in")
    page.keyboard.press("Escape")
    vendor = {"Outside vendor": True, "Name": "vendor", "Show every text": True}
    fill_in(page, "Invite", "Create a link", vendor)
    expect(page.locator("#invitation-note")).to_contain_text("It works once")
    theirs = new_page()
    open_link(theirs, page.get_by_label("Sign-in link").input_value())
    theirs.goto(f"{bank.site}/sign-in")
    theirs.get_by_label("Or paste").fill(bank.key)
    button(theirs, "Sign in").click()
    expect(theirs.get_by_role("alert")).to_contain_text("switched off")
    bank.admin.project("cards").remove_annotator("vendor")

    page.goto(f"{bank.site}/projects/loans")
    expect(page.get_by_role("link", name="Download the report")).to_be_visible()
    assert page.locator("[data-do]").count() == 0
    assert page.goto(f"{bank.site}/projects/loans/items").status == 403

    # The next person at this browser gets nothing of the last one's.
    page.goto(f"{bank.site}/sign-in")
    log_in(page, "clerk")
    expect(page.locator("#to-label strong")).to_have_text(["cards", "loans"])
    assert page.request.get(f"{bank.site}/projects/cards").status == 403
    page.get_by_role("link", name="Label as clerk@bank.example").first.click()
    answer(page, "a")
    expect(page.locator("#tally")).to_contain_text("all saved")
    charges = bank.admin.project("cards").ledger()
    assert [(charge.source, charge.price) for charge in charges] == [("clerk@bank.example", 2)]

    late = NewAnnotator(name="late", external=True, show_all_texts=True)
    key_id = bank.admin.project("loans").add_annotator(late).key_id
    expire(bank, "session")
    link = bank.admin.sign_in_link(key_id).url
    expire(bank, "link")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    log_in(page, "nobody")
    expect(page.get_by_role("alert")).to_contain_text("nobody@bank.example has no role here")


def test_only_a_fresh_token_for_this_client_and_this_attempt_signs_in(bank, monkeypatch):
    provider = bank.provider

    def attempt(user="lead", token=lambda url: None, reply=lambda reply: reply):
        with httpx.Client(base_url=bank.url, headers={"Origin": bank.url}) as browser:
            url = browser.post("/sign-in/start").json()["url"]
            provider.tokens = None
            provider.tokens = token(url)
            done = browser.post("/sign-in/callback", json=reply(provider.log_in(url, user)))
            provider.tokens = None
            assert browser.get("/v1/me").status_code == (200 if done.is_success else 401)
            return url, done

    def refusal(**changes):
        done = attempt(**changes)[1]
        assert done.status_code == 403
        return done.json()["detail"]

    def expired(url):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda now=time.time: now() - 7_200)
            return provider.tokens_for(url, "lead")

    first, done = attempt(token=lambda url: provider.tokens_for(url, "lead"))
    assert done.status_code == 204
    used = provider.exchanges[-1]
    digest = sha256(used["code_verifier"].encode()).digest()
    challenge = dict(parse_qsl(urlsplit(first).query))["code_challenge"]
    assert challenge == base64.urlsafe_b64encode(digest).decode().rstrip("=")

    def for_another(url):
        return provider.tokens_for(url.replace("client_id=askless", "client_id=other"), "lead")

    def damaged(url):
        tokens = provider.tokens_for(url, "lead")
        return tokens | {"id_token": tokens["id_token"][:-8] + "A" * 8}

    assert "expired_token" in refusal(token=expired)
    assert "invalid_claim" in refusal(token=for_another)
    assert "invalid_claim" in refusal(token=lambda url: provider.tokens_for(first, "lead"))
    assert "signature" in refusal(token=damaged)
    assert "invalid_grant" in refusal(reply=lambda reply: reply | {"code": used["code"]})
    assert "begun elsewhere" in refusal(reply=lambda reply: reply | {"state": "another"})
    assert "not verified" in refusal(user="unverified")


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("OIDC_ISSUER", "https://login.bank.example", "together"),
        ("OIDC_ISSUER", "http://login.bank.example", "https://"),
        ("OIDC_GROUPS", "data=admin", "JSON"),
        ("OIDC_GROUPS", '{"clerks": ["annotator"]}', "ASKLESS_OIDC_GROUPS"),
    ],
)
def test_settings_that_could_not_work_are_refused(monkeypatch, name, value, complaint):
    monkeypatch.setenv(f"ASKLESS_{name}", value)
    with pytest.raises(InvalidInputError, match=complaint):
        load_sign_in_settings()
