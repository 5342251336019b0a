import codecs
import re

import polars as pl
from lxml import html
from playwright.sync_api import expect

from askless.synthetic import generate
from harness.browsing import (
    HOSTILE,
    button,
    faults_of_access,
    fill_in,
    open_dashboard,
    open_link,
    open_section,
    press,
    shown_id,
    tab_to,
)

SECTIONS = [
    "Overview",
    "Items",
    "Classes",
    "Sources",
    "People",
    "Versions",
    "Predictions",
    "Ledger",
    "Log",
]


def downloaded(page, target):
    with page.expect_download() as download:
        press(page, target)
    return download.value.path()


def test_it_shows_the_status_and_the_report_shows_the_same(page, project):
    status = project.admin.status()
    open_dashboard(page, project)
    interval = f"{status.accuracy.low:.1%} to {status.accuracy.high:.1%} of the labels are right"
    expect(page.locator("#accuracy")).to_contain_text(interval)
    expect(page.locator("#spending")).to_contain_text("60 answers at 1")

    press(page, button(page, "Export"))
    plain = downloaded(page, button(page, "CSV")).read_bytes()
    assert len(pl.read_csv(plain)["predicted_label"]) == 300
    assert downloaded(page, button(page, "CSV for Excel")).read_bytes() == codecs.BOM_UTF8 + plain
    assert downloaded(page, button(page, "Model")).stat().st_size > 0
    report = html.fromstring(downloaded(page, button(page, "Report")).read_text(encoding="utf-8"))
    for section in ("accuracy", "spending", "progress", "classes", "annotators", "imports"):
        in_report = report.get_element_by_id(section).text_content()
        assert in_report == page.locator(f"#{section}").text_content()
    assert "Groceries" in report.find_class("mix-ups")[0].text_content()


def test_every_section_is_accessible_fits_a_phone_and_keeps_text_text(page, project):
    page.set_viewport_size({"width": 320, "height": 700})
    open_dashboard(page, project)
    for section in (*SECTIONS, "Settings"):
        open_section(page, section)
        if section == "Sources":
            expect(page.locator(".rule-errors").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, section
        assert page.locator("img, b").count() == 0
        assert not faults_of_access(page)
    for path in ("/", "/new", "/log", f"/projects/{project.name}/import", "/none", "/sign-in"):
        page.goto(project.system.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
        assert not faults_of_access(page)
    page.goto(f"{project.system.url}/docs")  # Too long for axe to be quick.
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_versions_are_compared_pinned_and_rolled_back_and_the_records_show_it(page, project):
    latest, before = (model.version for model in project.admin.models()[:2])
    open_dashboard(page, project, "versions")
    done, in_use = page.locator("#done"), page.locator("#versions li", has_text="In use")
    button(page, f"Compare: Version {before}").click()
    expect(done).to_have_text(re.compile(rf"Version {latest} is .* Version {before} is .*% right"))
    assert [model.audit_answers for model in project.admin.models()[:2]] == [20, 20]
    for pin, unpin in (
        ("Roll back", "Follow the latest"),
        (f"Pin: Version {before}", f"Unpin: Version {before}"),
    ):
        button(page, pin).click()
        expect(in_use).to_contain_text(f"Version {before}")
        assert project.admin.get().model.version == before
        button(page, unpin).click()
        expect(in_use).to_contain_text(f"Version {latest}")

    open_section(page, "Log")
    expect(page.locator("#events tbody tr").first).to_contain_text("Model pinned")
    open_section(page, "Ledger")
    expect(page.locator("#statement")).to_contain_text("60 in all")
    ids = page.locator("#charges td:nth-child(4)")
    seen = ids.all_inner_texts()
    page.get_by_role("link", name="Older").click()
    expect(ids).to_have_count(10)
    assert seen + ids.all_inner_texts() == [line.item_id for line in project.admin.ledger()][::-1]


def test_the_keyboard_alone_finds_explains_and_corrects_an_item(page, project):
    rules = page.context.new_page()
    open_dashboard(rules, project, "sources")
    wrong = rules.locator(".rule-errors tr", has_text=HOSTILE)
    expect(wrong.locator("td")).to_contain_text(["Cash", "Groceries", "Confirmed", "40"])
    checked = rules.locator("#rule-errors-state").inner_text()

    page.bring_to_front()
    page.goto(rules.url.replace("sources", "items"))
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("onerror\n")
    expect(page.locator("#found tbody tr")).to_have_count(20)
    press(page, button(page, "Show more"))
    expect(page.locator("#found tbody tr")).to_have_count(40)

    page.get_by_role("searchbox").focus()
    press(page, page.locator("#found button").first)
    expect(page.locator("#why-text")).to_have_text(HOSTILE)
    expect(page.locator("#evidence")).to_contain_text(f"Rules: {HOSTILE}Cashthis item")
    assert not faults_of_access(page)
    page.keyboard.type("housing\n")
    expect(page.locator("#found tbody tr").first).to_contain_text("Housing")
    expect(page.locator("#found button").first).to_be_focused()
    assert project.admin.search("onerror").items[0].label == "Housing"
    assert page.locator("img, b").count() == 0

    # The section that was left open follows the model that learns from the correction.
    version = project.settled().model.version
    rules.bring_to_front()
    assert checked != f"By version {version}"
    expect(rules.locator("#rule-errors-state")).to_have_text(f"By version {version}")
    with rules.expect_request("**/rule-errors"):
        errors = pl.read_csv(downloaded(rules, button(rules, "Download as CSV")))
    assert HOSTILE in errors["example"]
    rules.close()

    wanted = project.truth["id"][100]
    page.get_by_role("searchbox").fill(wanted)
    page.keyboard.press("Enter")
    expect(page.locator("#found tbody td").first).to_have_text(wanted)
    page.get_by_role("searchbox").fill("no such merchant")
    page.keyboard.press("Enter")
    expect(page.locator("#search-state")).to_have_text("No item matches.")


def test_start_pause_budget_and_people(page, new_page, system, tmp_path):
    project = system.new_project(tmp_path, truth=generate(150, seed=1).drop("account"))
    open_dashboard(page, project, "people")
    for command, state in (("Start", "Running"), ("Pause", "Paused"), ("Resume", "Running")):
        press(page, button(page, command))
        expect(page.locator("h1 .badge")).to_have_text(state)

    error = fill_in(page, "Raise the budget", "Save", {"The new total": "1e30"})
    expect(error).to_contain_text("“The new total”: it cannot be over ")
    page.keyboard.press("Escape")
    press(page, button(page, "Raise the budget"))
    expect(page.get_by_label("The new total")).to_be_focused()
    page.keyboard.type("1250.5\n")
    expect(page.locator("#budget")).to_be_hidden()
    assert project.admin.get().budget == 1250.5

    def link_after(command, fields=None):
        if fields:
            fill_in(page, command, "Create a link", fields)
        else:
            button(page, command).click()
        expect(page.get_by_label("Sign-in link")).to_be_focused()
        expect(page.locator("#invitation")).to_contain_text("works on this machine only")
        link = page.get_by_label("Sign-in link").input_value()
        page.keyboard.press("Escape")
        return link

    def is_signed_in(browser):
        return browser.request.get(f"{system.url}/v1/me").ok

    name, done, theirs = "O'Brien, Anna", page.locator("#done"), new_page()
    error = fill_in(page, "Invite", "Create a link", {"Name": name, "Outside vendor": True})
    expect(error).to_contain_text("“Show every text”")
    assert not faults_of_access(page)
    page.keyboard.press("Escape")
    first, second = link_after("Invite", {"Name": name}), link_after(f"New link: {name}")
    theirs.goto(first)
    expect(theirs.locator(".error")).to_contain_text("no longer valid")
    people = page.url
    page.goto(second)  # To check it, which leaves it unused.
    expect(page.locator("#whose-link")).to_contain_text(f"as {name}, an annotator of")
    page.goto(people)
    open_link(theirs, second)
    assert shown_id(theirs)
    theirs.keyboard.type("groc\n")
    expect(theirs.locator("#tally")).to_contain_text("all saved")
    assert theirs.goto(page.url).status == 403

    fill_in(page, f"Change: {name}", "Save", {"Price of an answer": "2.5", "An expert": True})
    expect(page.locator("#people li")).to_contain_text(re.compile(r"Expert\s+An answer costs 2.5"))
    for switch, is_active in (("Switch off", False), ("Switch on", True)):
        button(page, f"{switch}: {name}").click()
        expect(done).to_contain_text("again" if is_active else "switched off")
        assert project.admin.annotators()[0].active == is_active

    unused = link_after(f"New link: {name}")
    assert is_signed_in(theirs)
    fill_in(page, f"Revoke links: {name}", "Revoke")
    expect(done).to_contain_text("signed out")
    assert not is_signed_in(theirs)
    theirs.goto(unused)
    expect(theirs.locator(".error")).to_contain_text("no longer valid")

    open_link(theirs, link_after(f"New link: {name}"))
    fill_in(page, f"Remove: {name}", "Remove")
    expect(page.locator("#people")).to_contain_text("Nobody may label yet.")
    assert not is_signed_in(theirs)
    assert [charge.source for charge in project.admin.ledger()] == [name]

    # The admin opens the colleague's link after all, and still labels as nobody else.
    open_link(page, link_after("Invite", {"Name": name}))
    assert [(one.answers, one.removed) for one in project.admin.status().annotators] == [(1, False)]
    for _ in range(2):
        page.goto(people)
        button(page, "Label it myself").click()
        expect(page.locator("#task")).to_be_visible()
        expect(page.locator(".bar .end")).to_have_text("me")
    page.goto(people)

    open_link(theirs, link_after("Invite", {"Name": "Model risk", "Auditor": True}))
    theirs.get_by_role("link", name=project.name).click()
    expect(theirs.locator(".tabs a")).to_have_text([s for s in SECTIONS if s != "Items"])
    open_section(theirs, "People")
    assert theirs.locator("[data-do]").count() == 0
    fill_in(page, "Revoke: Model risk", "Revoke")
    expect(done).to_contain_text("Revoked")
    assert not is_signed_in(theirs)

    page.context.set_offline(True)
    expect(page.locator("#stale")).to_contain_text("may be out of date")


def test_a_stuck_project_says_why_and_offers_a_way_on(page, system, tmp_path):
    (tmp_path / "no-model").mkdir()
    project = system.new_project(tmp_path, rows=50, options={"encoder": str(tmp_path / "no-model")})
    project.annotator()
    project.admin.start()
    open_dashboard(page, project)
    expect(page.locator("#problems")).to_contain_text("encoder")
    button(page, "Go on without a text encoder").click()
    expect(page.locator("#state")).to_contain_text("Waiting for answers")
    expect(page.locator("#problems p")).to_have_count(0)
