"""Two levels of classes, trusted labels, and starting from another project, in the pages."""

import polars as pl
from playwright.sync_api import expect

from askless.api.projects import ClassChange, NewClass
from harness.browsing import (
    HOSTILE,
    button,
    faults_of_access,
    fill_in,
    open_dashboard,
    shown_id,
    sign_in,
)


def test_the_picker_groups_by_parent(system, page, tmp_path):
    project = system.new_project(tmp_path, rows=40)
    ids = {one.name: one.id for one in project.admin.get().classes}
    project.admin.change_class(ids["Groceries"], ClassChange(parent="Food"))
    for parent in ("Food", HOSTILE):
        project.admin.add_class(NewClass(name="Leftovers", parent=parent))
    own = project.annotator()
    project.admin.start()
    sign_in(page, system, own.key_id)
    first = shown_id(page)
    expect(page.locator("#choices .parent")).to_have_text([HOSTILE, "Food"])
    assert not faults_of_access(page)

    options = page.locator("[role=option] strong")
    page.keyboard.type("leftovers")
    expect(options).to_have_text(["Food > Leftovers", f"{HOSTILE} > Leftovers"])
    page.keyboard.press("Escape")
    page.keyboard.type("food groc")
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_have_text("1 task done, all saved")
    assert [(line.item_id, line.label) for line in project.admin.ledger()] == [(first, "Groceries")]

    project.admin.export(tmp_path / "out.csv")
    labels = pl.read_csv(tmp_path / "out.csv")
    groceries = labels.filter(predicted_label="Groceries")
    assert set(groceries["predicted_parent"]) == {"Food"}
    assert (labels["parent_confidence"] >= labels["confidence"]).all()


def test_trusted_labels_go_in_come_out_and_start_another_project(system, page, tmp_path):
    project = system.new_project(tmp_path, rows=40)
    project.truth.head(10).write_csv(tmp_path / "known.csv")
    open_dashboard(page, project)
    page.get_by_role("link", name="Add transactions").click()
    page.locator("#file").set_input_files(tmp_path / "known.csv")
    page.get_by_text("More ways to read it").click()
    page.get_by_label("Existing labels").select_option("label")
    page.get_by_label("Those labels are").select_option("true")
    page.locator("#import button.primary").click()
    expect(page.locator("#imported")).to_contain_text("10 labels taken as an expert's answers")

    open_dashboard(page, project, "settings")
    fill_in(page, "Start a project", "Create", {"Project name": "next year"})
    expect(page.locator("h1")).to_contain_text("next year")
    page.wait_for_load_state()
    button(page, "Export").click()
    with page.expect_download() as download:
        button(page, "Answers").click()
    answers = pl.read_csv(download.value.path())
    assert answers["text", "label"].equals(project.truth.head(10)["text", "label"])

    open_dashboard(page, project, "settings")
    button(page, "Delete the project").click()
    expect(page.locator("#relatives")).to_contain_text("next year")
