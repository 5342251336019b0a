"""Setting up a language model, and what may leave for it, from the pages."""

import polars as pl
from playwright.sync_api import expect

from askless.synthetic import generate
from harness.browsing import HOSTILE, button, fill_in, open_dashboard
from harness.chat_server import ChatServer


def test_a_model_is_added_and_changed_and_businesses_are_declared(page, system, tmp_path):
    truth = generate(100, seed=1).with_columns(kind=pl.lit("Card payment"))
    project = system.new_project(tmp_path, truth=truth)

    def stored():
        (model,) = project.admin.get().rule_systems
        names = ("model", "in_house", "has_api_key", "monthly_cap")
        return model.price, *(model.spec[name] for name in names)

    with ChatServer() as server:
        open_dashboard(page, project, "sources")
        done, dialog = page.locator("#done"), page.locator("dialog[open]")
        button(page, "Add a source").click()
        dialog.get_by_text("A language model").click()
        dialog.get_by_label("URL of its chat API").fill(server.url)
        dialog.get_by_label("Model", exact=True).fill(HOSTILE)
        dialog.get_by_label("API key").fill("sk-secret")
        button(dialog, "Add").click()
        expect(dialog).to_contain_text("and where it runs first")
        dialog.get_by_label("Where it runs").select_option("Outside the bank")
        expect(dialog.get_by_text("only what a vendor would")).to_be_visible()
        button(dialog, "Add").click()
        expect(page.locator("#source-list")).to_contain_text(f"{server.url}, outside the bank")
        assert stored() == (0.01, HOSTILE, False, True, 10_000)
        assert "sk-secret" not in page.content()

        fill_in(
            page, f"Change: {HOSTILE}", "Save", {"Most lookups for predictions in a month": "7"}
        )
        expect(page.locator("#source-list")).to_contain_text("0 of this month's 7 lookups")
        button(page, f"Change: {HOSTILE}").click()
        dialog.get_by_label("Model", exact=True).fill("larger")
        button(dialog, "Save").click()
        expect(dialog).to_contain_text("give the API key again")
        dialog.get_by_label("API key").fill("sk-secret")
        button(dialog, "Save").click()
        expect(page.locator("#source-list")).to_contain_text("The language model larger")
        assert stored() == (0.01, "larger", False, True, 7)

        page.goto(page.url.replace("sources", "people"))
        field = "Columns that mark them, one a line"
        refused = fill_in(page, "Declare businesses", "Save", {field: "knd"})
        expect(refused).to_contain_text("'knd', which the rows do not have")
        page.keyboard.press("Escape")
        for typed, declared in ("kind=card payment\n", ["kind=card payment"]), ("", []):
            fill_in(page, "Declare businesses", "Save", {field: typed})
            expect(done).to_have_text("Saved what may leave the bank.")
            assert project.admin.get().share_when == declared
        expect(page.locator("#sharing")).to_contain_text("0.0% of the items")
        project.admin.erase()  # Its model is about to go.
