import polars as pl
import pytest
from lxml import html
from playwright.sync_api import expect

from askless.synthetic import generate
from harness.browsing import HOSTILE, button, open_dashboard, open_link, press, shown_id, tab_to


@pytest.fixture(scope="module")
def project(system, tmp_path_factory):
    """Finished, with rules that are wrong about a merchant of a hostile name."""
    heavy = pl.int_range(pl.len()) < 40
    truth = generate(300, seed=1).with_columns(
        text=pl.when(heavy).then(pl.lit(HOSTILE)).otherwise("text"),
        amount=pl.col("amount").abs(),
        label=pl.when(heavy).then(pl.lit("Groceries")).otherwise("label"),
        rule=pl.when(heavy).then(pl.lit("Cash")).otherwise("label"),
    )
    project = system.new_project(
        tmp_path_factory.mktemp("web"),
        truth=truth,
        options={"audit": 20},
        rule_systems=[{"name": HOSTILE, "spec": {"kind": "column", "column": "rule"}}],
    )
    annotator = project.annotator()
    project.admin.start()
    project.work(annotator)
    project.settled()
    return project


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
    wrong = page.locator(".rule-errors tr", has_text=HOSTILE)
    expect(wrong.locator("td")).to_contain_text(["Cash", "Groceries", "Confirmed", "40"])
    assert page.locator("img, b").count() == 0
    assert HOSTILE in pl.read_csv(downloaded(page, button(page, "Download as CSV")))["example"]

    press(page, button(page, "Export"))
    assert len(pl.read_csv(downloaded(page, button(page, "CSV")))["predicted_label"]) == 300
    assert downloaded(page, button(page, "Model")).stat().st_size > 0
    report = html.fromstring(downloaded(page, button(page, "Report")).read_text(encoding="utf-8"))
    for section in ("accuracy", "spending", "progress", "classes", "annotators", "imports"):
        in_report = report.get_element_by_id(section).text_content()
        assert in_report == page.locator(f"#{section}").text_content()
    assert "Groceries" in report.find_class("mix-ups")[0].text_content()

    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_keyboard_alone_finds_explains_and_corrects_an_item(page, project):
    open_dashboard(page, project)
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("onerror\n")
    expect(page.locator("#found tbody tr")).to_have_count(20)
    press(page, button(page, "Show more"))
    expect(page.locator("#found tbody tr")).to_have_count(40)

    page.get_by_role("searchbox").focus()
    press(page, page.locator("#found button").first)
    expect(page.locator("#why-text")).to_have_text(HOSTILE)
    expect(page.locator("#evidence")).to_contain_text(f"Rules: {HOSTILE}Cashthis item")
    page.keyboard.type("housing\n")
    expect(page.locator("#found tbody tr").first).to_contain_text("Housing")
    expect(page.locator("#found button").first).to_be_focused()
    assert project.admin.search("onerror").items[0].label == "Housing"
    assert page.locator("img, b").count() == 0

    page.get_by_role("searchbox").fill("no such merchant")
    page.keyboard.press("Enter")
    expect(page.locator("#search-state")).to_have_text("No item matches.")


def test_start_pause_budget_and_invitations(page, system, tmp_path):
    project = system.new_project(tmp_path, truth=generate(150, seed=1).drop("account"))
    open_dashboard(page, project)
    for command, state in (("Start", "Running"), ("Pause", "Paused"), ("Resume", "Running")):
        press(page, button(page, command))
        expect(page.locator("h1 .badge")).to_have_text(state)

    press(page, button(page, "Raise the budget"))
    expect(page.get_by_label("The new total")).to_be_focused()
    page.keyboard.type("1250.5\n")
    expect(page.locator("#spending")).to_contain_text("of a budget of 1,250.5")

    button(page, "Invite").click()
    page.get_by_label("Name", exact=True).fill("ann")
    page.get_by_label("Outside vendor").check()
    button(page, "Create a link").click()
    expect(page.locator("#new-annotator .error")).to_contain_text("“Show every text”")
    page.get_by_label("Colleague").check()
    button(page, "Create a link").click()
    expect(page.get_by_label("Sign-in link")).to_be_focused()
    first = page.get_by_label("Sign-in link").input_value()
    page.keyboard.press("Escape")
    button(page, "Invite").click()
    button(page, "New link").click()
    expect(page.get_by_label("Sign-in link")).not_to_have_value(first)

    with page.context.browser.new_context() as theirs:
        invited = theirs.new_page()
        invited.goto(first)
        expect(invited.locator(".error")).to_contain_text("link")
        invited = theirs.new_page()
        open_link(invited, page.get_by_label("Sign-in link").input_value())
        assert shown_id(invited)
        assert invited.goto(page.url).status == 403
    expect(page.locator("#annotators")).to_contain_text("ann")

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
