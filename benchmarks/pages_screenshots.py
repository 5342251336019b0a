"""Takes the manual's screenshots, of made-up transactions and simulated annotators.

python -m benchmarks.pages_screenshots
"""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from askless.api.projects import ProjectChange
from askless.cli.new_project import ProjectFlags
from askless.synthetic import write_sample
from harness.browsing import answer, chromium, open_dashboard, shown_id, sign_in
from harness.embedded import Embedded, Project

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name, Embedded(Path(name, "data")) as system:
        folder = Path(name)
        truth = write_sample(folder, 20_000, 0)
        flags = ProjectFlags(
            classes=folder / "classes.csv",
            budget=700,
            rules=[str(folder / "rules.csv")],
            rule_price=[0.1],
        )
        flags.audit = 300
        system.admin.create_project(flags.new_project("made-up-transactions"))
        project = Project(system, "made-up-transactions", truth, folder / "transactions.csv")
        project.admin.import_files([project.file])
        project.admin.change(ProjectChange(buffer=0))
        annotator = project.annotator("simulated", expert=True)
        project.admin.start()
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 680})
            sign_in(page, system)
            sign_in(page, system, annotator.key_id)
            photograph_labelling(page, dict(truth.select("id", "label").iter_rows()))
            page.goto("about:blank")
            project.work(annotator, seconds=600)
            project.settled()
            photograph_dashboard(page, project)


def photograph_labelling(page, labels):
    for _ in range(12):
        answer(page, labels[shown_id(page)])
    label = labels[shown_id(page)]
    page.keyboard.type(label[0].lower())
    while page.locator("[aria-selected] strong").inner_text() != label:
        page.keyboard.press("ArrowDown")
    expect(page.locator("#tally")).to_contain_text("all saved")
    page.screenshot(path=IMAGES / "labelling.png")


def photograph_dashboard(page, project):
    open_dashboard(page, project)
    expect(page.locator("#rule-errors-csv")).to_be_visible()
    card = page.locator("#rule-errors").bounding_box()
    area = {"x": 0, "y": 0, "width": 1280, "height": card["y"] + card["height"] + 14}
    page.screenshot(path=IMAGES / "dashboard.png", full_page=True, clip=area)


if __name__ == "__main__":
    main()
