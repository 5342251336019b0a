"""One project, changed in every way that the dashboard offers, and then deleted."""

import polars as pl
import pytest
from playwright.sync_api import expect

from askless.api.projects import ProjectChange
from askless.synthetic import generate
from harness.browsing import HOSTILE, button, fill_in, open_dashboard
from harness.embedded import eventually
from harness.rule_server import RuleServer


@pytest.fixture(scope="module")
def project(system, tmp_path_factory):
    truth = generate(120, seed=1).with_columns(note=pl.lit("a note"))
    project = system.new_project(tmp_path_factory.mktemp("web"), truth=truth)
    project.ann = project.annotator()
    project.admin.start()
    project.settled()
    return project


def test_classes_change_in_their_section_and_in_the_correction_dialog(page, project):
    def names():
        return {one.name for one in project.admin.get().classes}

    open_dashboard(page, project, "classes")
    done, before = page.locator("#done"), names()
    for name, refusal in (("Unclassifiable", "nobody could tell"), ("cash", "class 'Cash'")):
        expect(fill_in(page, "Add a class", "Add", {"Name": name})).to_contain_text(refusal)
        page.keyboard.press("Escape")
    fill_in(page, "Add a class", "Add", {"Name": "Pets", "Description": HOSTILE})
    for old, new in (("Pets", HOSTILE), (HOSTILE, "Pets")):
        fill_in(page, f"Rename: {old}", "Save", {"Name": new})
        expect(done).to_have_text(f"Saved {new}.")
    expect(page.locator("#class-list li", has=button(page, "Merge: Pets"))).to_contain_text(HOSTILE)
    fill_in(page, "Merge: Pets", "Merge", {"Merge it into": "Cash"})
    expect(done).to_have_text("Merged Pets into Cash.")
    assert names() == before

    page.goto(page.url.replace("classes", "items"))
    button(page, "Search").click()
    page.locator("#found button").first.click()
    marked = page.locator("#why [aria-selected] strong")
    page.locator("#filter").fill("Zoo")
    fill_in(page, "Add a class", "Add")
    expect(marked).to_have_text("Zoo")
    fill_in(page, "Rename it", "Save", {"Name": "Zoos"})
    expect(marked).to_have_text("Zoos")
    expect(page.locator("#correct")).to_have_attribute("aria-busy", "false")
    button(page, "Correct").click()
    expect(page.locator("#found tbody tr").first).to_contain_text("Zoos")
    page.locator("#found button").first.click()
    page.locator("#filter").fill("Zoos")
    fill_in(page, "Merge it", "Merge", {"Merge it into": "Cash"})
    expect(page.locator("#found tbody tr").first).to_contain_text("Cash")
    assert names() == before


def test_found_items_go_to_review_and_a_correction_is_taken_back(page, project):
    open_dashboard(page, project, "items")
    page.get_by_label("Decided by").select_option("An annotator")
    page.locator("#search [name=label]").select_option("Cash")
    button(page, "Search").click()
    expect(page.locator("#found tbody tr")).to_have_count(1)
    page.locator("#found button").click()
    button(page, "Take the correction back").click()
    expect(page.locator("#found tbody tr")).to_contain_text("the model")

    page.locator("#found button").click()
    button(page, "Send it to review").click()
    expect(page.locator("#reviews")).to_contain_text("1 item")
    page.reload()
    page.get_by_label("Confidence under").fill("100")
    button(page, "Search").click()
    fill_in(page, "Send all that match to review", "Send to review")
    expect(page.locator("#done")).to_contain_text("Sent 119 items to review. The budget has only")
    button(page, "Take them back").click()
    expect(page.locator("#reviews")).to_be_empty()

    button(page, "Raise the budget").click()
    page.get_by_role("radio", name="Each month").check()
    page.locator("#budget [name=budget]").fill("25")
    page.keyboard.press("Enter")
    assert eventually(lambda: project.admin.status().allowance).amount == 25
    # Queued tasks may hold all of that, and the next test needs money for lookups.
    project.admin.change(ProjectChange(budget=200))


def test_sources_come_change_and_go(page, project, tmp_path):
    def sources():
        return {one.name: one for one in project.admin.get().rule_systems}

    open_dashboard(page, project, "sources")
    done, table = page.locator("#done"), tmp_path / "words.csv"
    fill_in(page, "Add a source", "Add", {"The column with": "rule", "Its codes": "4711 = Cash"})
    expect(done).to_have_text("Added rule.")
    assert sources()["rule"].spec["codes"] == {"4711": "Cash"}
    fill_in(page, "Change: rule", "Save", {"Version": "2027", "Its codes": ""})
    expect(done).to_have_text("Changed rule.")
    assert (sources()["rule"].spec["version"], sources()["rule"].spec["codes"]) == ("2027", {})
    fill_in(page, "Remove: rule", "Remove")

    table.write_text("keyword,class\nmarket,No such class\n")
    fields = {"A keyword table": True, "A table of keywords": table}
    error = fill_in(page, "Add a source", "Add", fields)
    expect(error).to_contain_text("No such class")
    table.write_text("keyword,class\nmarket,Groceries\n")
    button(page, "Add").click()
    expect(error).to_have_text("words.csv has changed since it was chosen. Choose it again.")
    page.locator("#add-source [type=file]").set_input_files(table)
    button(page, "Add").click()
    expect(page.locator("#source-list")).to_contain_text("A table of 1 keyword")
    fill_in(page, "Remove: words", "Remove")

    with RuleServer(lambda item: "Groceries") as server:
        fields = {"A service": True, "Address": server.url, "Authorization": "Bearer made-up"}
        fill_in(page, "Add a source", "Add", fields)
        expect(done).to_have_text("Added service.")

        def is_asked():
            project.ann.answer(project.right_answers(project.ann.lease(wait=1).tasks))
            return server.requests

        assert eventually(is_asked)[0].headers["Authorization"] == "Bearer made-up"
        error = fill_in(page, "Change: service", "Save", {"Address": server.url + "/v2"})
        expect(error).to_contain_text("give the Authorization header again")
        page.keyboard.press("Escape")
        fill_in(page, "Change: service", "Save", {"Price of a lookup": "0.25"})
        expect(page.locator("#source-list")).to_contain_text("now at 0.25 each")
        assert sources()["service"].spec["has_auth_secret"]
        fill_in(page, "Remove: service", "Remove")
        expect(done).to_have_text("Removed service.")
    assert not sources()


def test_imports_an_account_and_the_project_are_taken_back(page, project, tmp_path):
    (tmp_path / "more.csv").write_text("id,text,memo\nx1,Florist,Roses\n")
    project.admin.import_files([tmp_path / "more.csv"])
    open_dashboard(page, project, "items")
    done = page.locator("#done")
    fill_in(page, "Read again: more.csv", "Read again", {"memo": True})
    expect(done).to_have_text("Read more.csv again, with the text from memo.")
    fill_in(page, "Remove: more.csv", "Remove")
    expect(done).to_have_text("Removed more.csv, with 1 item.")
    expect(page.locator("#import-list li")).to_have_count(1)

    page.goto(page.url.replace("items", "settings"))
    page.get_by_label("Guidelines").fill(HOSTILE)
    button(page.locator("#project-settings"), "Save").click()
    expect(done).to_have_text("Saved.")
    assert project.admin.get().guidelines == HOSTILE

    account = {"The holder's account": project.truth["account"][0]}
    own = (project.truth["account"] == project.truth["account"][0]).sum()
    fill_in(page, "Erase an account", "Erase", account)
    expect(done).to_contain_text(f"Erased {own} item")
    fill_in(page, "Readmit an account", "Readmit", account)
    expect(done).to_contain_text("again")
    expect(fill_in(page, "Readmit an account", "Readmit", account)).to_contain_text("is not one")
    page.keyboard.press("Escape")

    error = fill_in(page, "Delete the project", "Delete", {"Type": "another"})
    expect(error).to_have_text("That is not the project's name.")
    page.keyboard.press("Escape")
    fill_in(page, "Delete the project", "Delete", {"Type": project.name})
    page.get_by_text("Deleted projects").click()
    page.get_by_role("link", name=f"{project.name}~").click()
    expect(page.locator("#events")).to_contain_text("Project erased")
