"""Takes the manual's screenshots, of made-up transactions and simulated annotators.

python -m benchmarks.pages_screenshots            the manual's two
python -m benchmarks.pages_screenshots FOLDER     every page, narrow and wide, to look them over
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from askless.api.projects import ProjectChange
from askless.cli.new_project import ProjectFlags
from askless.synthetic import write_sample
from harness.browsing import answer, chromium, open_dashboard, shown_id, sign_in
from harness.embedded import Embedded, Project

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SECTIONS = ("items", "classes", "sources", "people", "versions", "ledger", "log", "settings")


def main(every_page_in=None):
    images = Path(every_page_in or IMAGES)
    images.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name, Embedded(Path(name, "data")) as system:
        folder = Path(name)
        truth = write_sample(folder, 20_000, 0)
        flags = ProjectFlags(
            classes=folder / "classes.csv",
            budget=700,
            rules=[str(folder / "rules.csv")],
            rule_price=[0.1],
        )
        system.admin.create_project(flags.new_project("made-up-transactions"))
        project = Project(system, "made-up-transactions", truth, folder / "transactions.csv")
        project.admin.import_files([project.file])
        project.admin.change(ProjectChange(buffer=0, audit=300))
        annotator = project.annotator("simulated", expert=True)
        project.admin.start()
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 680})
            sign_in(page, system)
            sign_in(page, system, annotator.key_id)
            photograph_labelling(page, dict(truth.select("id", "label").iter_rows()), images)
            if every_page_in:
                photograph_both_ways(page, images / "label")
            page.goto("about:blank")
            project.work(annotator, seconds=600)
            project.settled()
            open_dashboard(page, project)
            page.screenshot(path=images / "dashboard.png", full_page=True)
            if every_page_in:
                photograph_every_page(page, project, images)


def photograph_labelling(page, labels, images):
    for _ in range(12):
        answer(page, labels[shown_id(page)])
    label = labels[shown_id(page)]
    page.keyboard.type(label[0].lower())
    while page.locator("[aria-selected] strong").inner_text() != label:
        page.keyboard.press("ArrowDown")
    expect(page.locator("#tally")).to_contain_text("all saved")
    page.screenshot(path=images / "labelling.png")


def photograph_every_page(page, project, images):
    own = [f"projects/{project.name}/{name}" for name in (*SECTIONS, "import")]
    for path in (f"projects/{project.name}", *own, "", "new", "log", "missing", "sign-in"):
        page.goto(f"{project.system.url}/{path}")
        if path.endswith("sources"):
            expect(page.locator("#rule-errors-csv")).to_be_visible()
        photograph_both_ways(page, images / (path.replace("/", "-") or "projects"))


def photograph_both_ways(page, stem):
    for name, width in (("narrow", 320), ("wide", 1280)):
        page.set_viewport_size({"width": width, "height": 680})
        page.screenshot(path=f"{stem}-{name}.png", full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
