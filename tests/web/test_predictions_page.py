from playwright.sync_api import expect

from askless.api.predictions import Item
from harness.browsing import HOSTILE, button, open_dashboard
from harness.embedded import eventually


def test_the_page_charts_predictions_and_explains_one(page, project):
    # A debit, which no other test's correction of this project's credits reaches.
    project.admin.predict([Item(text=HOSTILE, amount=-5, columns={"rule": "Cash"})])
    (expected,) = project.admin.predict([Item(text=HOSTILE, amount=-5)]).predictions
    eventually(lambda: project.admin.monitoring().periods)
    open_dashboard(page, project, "predictions")
    chart = page.locator("#watched-predictions")
    expect(chart.locator("circle")).to_have_count(3)
    expect(chart).to_contain_text(f"Disagreement with {HOSTILE}")
    page.locator("#try [name=text]").fill(HOSTILE)
    page.locator("#try [name=amount]").fill("-5")
    button(page, "Predict").click()
    expect(page.locator("#predicted")).to_contain_text(expected.label)
    expect(page.locator("#grounds")).to_contain_text(f"Rules: {HOSTILE}")
