"""The examples in the docs, run as they stand."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from askless.api.access import NewKey
from harness.embedded import environment
from harness.manual import ROOT, examples

needs_shell_tools = pytest.mark.skipif(
    not (shutil.which("curl") and shutil.which("jq")), reason="The examples need curl and jq."
)


def run_examples(page, language, project, key, folder):
    blocks = examples(f"docs/{page}", language)
    shell = ["bash", "-euo", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
    env = environment(url=project.system.url, key=key) | {"PROJECT": project.name}
    done = subprocess.run(
        [*shell, "\n".join(blocks)],
        env=env,
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def office_key(project):
    new = NewKey(name="booking", role="back_office", project=project.name)
    return project.system.admin.create_key(new).key


@needs_shell_tools
def test_the_vendors_page(system, tmp_path):
    project = system.new_project(tmp_path)
    vendor = project.annotator(external=True, show_all_texts=True)
    project.admin.start()
    said = run_examples("vendors.md", "sh", project, vendor.key, tmp_path)
    assert re.findall(r'"status":"(\w+)"', said) == ["accepted", "renewed", "released", "accepted"]
    assert len(json.loads((tmp_path / "lease.json").read_text())["tasks"]) == 3
    assert vendor.statement().total == 2


@needs_shell_tools
def test_the_back_office_page(finished, tmp_path):
    said = run_examples("back-office.md", "sh", finished, office_key(finished), tmp_path)
    assert '"label":"Groceries"' in said
    assert '"added": 1' in said
    assert (tmp_path / "rule-errors.csv").read_text().startswith("rule_system,pattern")


def test_the_back_office_pages_python(finished, tmp_path):
    said = run_examples("back-office.md", "python", finished, office_key(finished), tmp_path)
    assert said.split() == ["Groceries", "Groceries"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
