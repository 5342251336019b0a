from lxml import html
from playwright.sync_api import expect

from askless.synthetic import generate
from harness.browsing import HOSTILE, button, faults_of_access, open_dashboard


def test_versions_are_evaluated_on_a_file(page, project, tmp_path):
    rows = generate(60, seed=2).rename({"label": "truth"})
    rows[0, "truth"] = HOSTILE
    rows.write_csv(tmp_path / "test.csv")
    latest, before = (model.version for model in project.admin.models()[:2])
    open_dashboard(page, project, "versions")
    button(page, "Evaluate").click()
    dialog, scores = page.locator("#evaluate"), page.locator("#evaluation")
    dialog.get_by_label("Versions").select_option([str(latest), str(before)])
    dialog.get_by_label("A labelled file").set_input_files(tmp_path / "test.csv")
    button(dialog, "Evaluate").click()
    expect(dialog.locator(".error")).to_contain_text("label", timeout=60_000)
    dialog.get_by_label("Its column").fill("truth")
    button(dialog, "Evaluate").click()
    expect(scores).to_contain_text(f"Only version {latest} is right on", timeout=60_000)
    expect(scores).to_contain_text(HOSTILE)
    scores.get_by_text("Confusion matrix").first.click()
    assert not faults_of_access(page)
    with page.expect_download() as download:
        scores.get_by_text("Download with the report").click()
    report = html.parse(download.value.path())
    assert "On 60 rows of a labelled file" in report.xpath("string(//*[@id='evaluation'])")
