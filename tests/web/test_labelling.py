import json
from itertools import pairwise

import polars as pl
import pytest
from playwright.sync_api import expect

from askless.api.people import NewAnswer
from askless.api.projects import ClassChange, NewClass
from askless.synthetic import CLASSES, generate
from harness.browsing import HOSTILE, answer, button, faults_of_access, shown_id, sign_in
from harness.embedded import eventually


@pytest.fixture
def begin(system, page, tmp_path):
    """Starts a project, and opens its labelling page."""

    def begin(before=lambda project: None, **settings):
        project = system.new_project(tmp_path, **{"rows": 150, "buffer": 0, **settings})
        before(project)
        project.own = project.annotator()
        project.admin.start()
        sign_in(page, system, project.own.key_id)
        shown_id(page)
        return project

    return begin


def paid_for(project):
    """Each item that is paid for, with the last label that it was charged for."""
    paid = {}
    for charge in project.admin.ledger():
        if charge.price < 0:
            del paid[charge.item_id]
        else:
            paid[charge.item_id] = charge.label
    return paid


def saved(page, tasks):
    expect(page.locator("#tally")).to_have_text(f"{tasks} done, all saved")


def test_the_keyboard_alone_answers_skips_and_undoes(page, begin):
    project = begin()
    first = shown_id(page)
    row = project.truth.row(by_predicate=pl.col("id") == first, named=True)
    expect(page.locator("#text")).to_have_text(row["text"])
    expect(page.locator("#amount")).to_have_text(f"{row['amount']:,.2f}")
    expect(page.locator("#fields")).to_contain_text(str(row["date"]))

    page.keyboard.press("Enter")  # Nothing is chosen for the annotator, so this is no answer.
    assert page.locator("[aria-selected]").count() == 0
    assert answer(page, "groc") == first
    skipped = shown_id(page)
    page.keyboard.press("ArrowRight")
    unclear = shown_id(page)
    page.keyboard.press("?")
    mistaken = answer(page, "cash")
    saved(page, "4 tasks")
    assert paid_for(project) == {first: "Groceries", unclear: None, mistaken: "Cash"}

    for item in (mistaken, unclear, skipped):
        page.keyboard.press("ArrowLeft")
        assert shown_id(page) == item
    saved(page, "1 task")
    assert paid_for(project) == {first: "Groceries"}

    page.keyboard.type("fuel")
    page.keyboard.press("ArrowLeft")  # With text in the filter, it moves the caret.
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    saved(page, "3 tasks")
    first_class = min(info.name for info in CLASSES)
    expected = {first: "Groceries", skipped: "Fuel and charging", unclear: first_class}
    assert paid_for(project) == expected


def test_typing_finds_one_of_150_classes_and_hostile_words_stay_text(page, begin):
    def add_classes(project):
        named = {
            "Café crème": "",
            "Tea": "Leaves",
            "Steak": "Not tea",
            "Team": "",
            HOSTILE: HOSTILE,
        }
        named |= {f"Ledger {n}": "" for n in range(150 - len(CLASSES) - len(named))}
        for name, description in named.items():
            project.admin.add_class(NewClass(name=name, description=description))

    truth = generate(20, seed=1).with_columns(text=pl.lit(HOSTILE), note=pl.lit(HOSTILE))
    begin(add_classes, truth=truth, guidelines=HOSTILE, fields=["note"])
    names = page.locator("[role=option] strong")
    expect(names).to_have_count(150)
    for typed, best in {
        "tea": ["Tea", "Team", "Steak"],
        "CAFE CR": ["Café crème"],
        "led 11": ["Ledger 11", "Ledger 110"],
        "leaves": ["Tea"],
    }.items():
        page.keyboard.type(typed)
        assert names.all_inner_texts()[: len(best)] == best
        page.keyboard.press("Escape")
    page.keyboard.type("zzz")
    expect(page.locator("#no-choice")).to_be_visible()
    expect(page.locator("#confirm")).to_be_disabled()
    page.keyboard.press("Escape")

    for place in ("#text", "#guidelines p", "#fields div:last-child dd"):
        expect(page.locator(place)).to_have_text(HOSTILE)
    answer(page, "<img")
    expect(page.locator("#last")).to_have_text(f"{HOSTILE}: {HOSTILE}")
    assert page.locator("img, b").count() == 0


def test_arrows_cross_the_columns_and_a_phone_keeps_every_control_usable(page, system, tmp_path):
    long = pl.col("text") + pl.lit(" and a long purpose" * 40)
    truth = generate(20, seed=1).with_columns(text=long)
    project = system.new_project(tmp_path, truth=truth, guidelines="Think twice.\n" * 30)
    for one in project.admin.get().classes:
        project.admin.change_class(one.id, ClassChange(description=""))
    for number in range(77 - len(CLASSES)):
        project.admin.add_class(NewClass(name=f"Ledger {number}"))
    other = system.new_project(tmp_path, rows=20)
    for one in (other, project):
        sign_in(page, system, one.annotator().key_id)
    project.admin.start()

    first, marked = shown_id(page), page.locator("[aria-selected]")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    start = marked.bounding_box()
    page.keyboard.press("ArrowRight")
    assert marked.bounding_box()["x"] >= start["x"] + start["width"] - 1
    assert marked.bounding_box()["y"] == pytest.approx(start["y"], abs=1)
    for _ in range(2):
        page.keyboard.press("ArrowLeft")
    assert (marked.bounding_box(), shown_id(page)) == (start, first)
    page.keyboard.press("Escape")

    page.set_viewport_size({"width": 320, "height": 568})
    page.get_by_text("Guidelines").click()
    assert not faults_of_access(page)
    parts = ("#guidelines", "#filter", ".choices", "#skip")
    boxes = [page.locator(part).bounding_box() for part in parts]
    assert all(one["y"] + one["height"] <= below["y"] for one, below in pairwise(boxes))
    assert boxes[2]["height"] >= 90
    page.locator("#text").evaluate("text => text.scrollTop = 500")
    page.get_by_role("option", name="Cash").click()
    assert page.evaluate("[scrollY, document.querySelector('#text').scrollTop]") == [0, 0]

    page.get_by_role("link", name="Projects").click()
    page.locator("#to-label li", has=page.get_by_text(other.name, exact=True)).locator("a").click()
    expect(page.locator("#no-task")).to_contain_text("The project has not been started.")


def test_a_vendors_workers_are_named_and_see_the_masked_text_alone(page, system, tmp_path):
    truth = generate(20, seed=1).with_columns(text=pl.lit("Rent DE89 3704 0044 0532 0130 00"))
    project = system.new_project(tmp_path, truth=truth)
    vendor = project.annotator(external=True, show_all_texts=True)
    project.admin.start()
    sign_in(page, system, vendor.key_id)
    assert not faults_of_access(page)
    for worker in ("Müller, Anna", "w2"):
        page.get_by_label("Your name").fill(worker)
        page.keyboard.press("Enter")
        expect(page.locator("#task")).to_be_visible()
        expect(page.locator("#text")).to_contain_text("Rent")
        assert not any(sign.isdigit() for sign in page.locator(".transaction").inner_text())
        page.keyboard.type("housing\n")
        saved(page, "1 task")
        button(page, f"{worker} (change)").click()
    assert [charge.worker for charge in project.admin.ledger()] == ["Müller, Anna", "w2"]


def test_the_policy_stops_a_script_that_gets_into_the_page(page, system):
    sign_in(page, system)
    page.evaluate("""document.body.append(
        Object.assign(document.createElement("script"), {text: "document.title = 'hit'"}))""")
    assert page.title() != "hit"
    assert page.faults.pop()


def test_answers_given_offline_outlast_the_page_and_hold_no_text(page, begin):
    project = begin()
    eventually(lambda: project.admin.status().leased_tasks == 16)
    page.context.set_offline(True)
    given = [answer(page, "groc")]
    expect(page.locator("#offline")).to_contain_text("1 answer is kept in this browser")
    page.context.set_offline(False)
    saved(page, "1 task")
    expect(page.locator("#offline")).to_be_hidden()

    page.context.set_offline(True)
    given += [answer(page, "groc") for _ in range(3)]
    page.keyboard.press("ArrowLeft")
    given.pop()
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert "Groceries" in stored
    assert not any(json.dumps(text)[1:-1] in stored for text in project.truth["text"])
    assert list(paid_for(project)) == given[:1]

    # Take the browser's storage to another, so that no last call can have sent the answers.
    url, storage = page.url, page.context.storage_state()
    with page.context.browser.new_context(storage_state=storage) as later:
        later.new_page().goto(url)
        eventually(lambda: paid_for(project) == dict.fromkeys(given, "Groceries"))


def test_leases_are_renewed_while_the_page_is_open(page, begin):
    project = begin(lease_seconds=3)
    held = project.own.open_leases()[0]
    eventually(
        lambda: any(
            task.id == held.id and task.expires_at > held.expires_at
            for task in project.own.open_leases()
        )
    )


def test_leaving_the_page_releases_its_leases(page, begin):
    project = begin()
    eventually(lambda: project.admin.status().leased_tasks == 16)
    answer(page, "groc")
    page.goto(f"{project.system.url}/docs")
    eventually(lambda: not project.own.open_leases(), seconds=30)
    assert len(paid_for(project)) == 1


def test_someone_who_walks_away_gives_the_tasks_back(page, begin):
    page.clock.install()
    project = begin()
    page.clock.fast_forward("11:00")
    expect(page.get_by_text("Still there?")).to_be_visible()
    eventually(lambda: not project.own.open_leases())
    page.keyboard.press("Enter")
    assert shown_id(page)


def test_answers_that_come_too_late_are_named_until_they_are_dismissed(page, begin):
    project = begin()
    other = project.annotator("other")
    page.context.set_offline(True)
    shown_id(page)
    text, item = page.locator("#text").text_content(), answer(page, "groc")
    project.own.release([task.id for task in project.own.open_leases()])
    other.answer([NewAnswer(task=task.id, label="Cash") for task in other.lease(200).tasks])
    page.context.set_offline(False)
    lost = page.locator("#lost li")
    expect(lost).to_contain_text(f"Groceries ({text}, id {item}, given ")
    expect(lost).to_contain_text("went to someone else")
    expect(page.locator("#tally")).to_contain_text("1 not saved")

    page.reload()
    answer(page, "cash")
    expect(page.locator("#tally")).to_have_text("1 task done, 1 not saved")
    button(page, "Sign out").click()
    expect(page.locator("#replaced")).to_contain_text("sign out again")
    expect(lost).to_contain_text(f"Groceries (id {item}, given ")
    button(page, "Dismiss").click()
    expect(page.locator("#lost")).to_be_hidden()
    assert "lost" not in page.evaluate("JSON.stringify(localStorage)")
    button(page, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_it_says_when_it_is_waiting_paused_or_finished(page, system, tmp_path):
    project = system.new_project(tmp_path, rows=150, budget=2)
    sign_in(page, system, project.annotator().key_id)
    title = page.locator("#no-task-title")
    expect(page.locator("#no-task")).to_contain_text("The project has not been started.")
    assert page.get_by_role("link", name="Dashboard").count() == 0

    project.admin.start()
    project.settled()
    project.admin.pause()
    page.reload()
    expect(title).to_have_text("The project is paused")
    project.admin.start()
    answer(page, "groc")
    last = answer(page, "groc")
    expect(title).to_have_text("All done")

    page.keyboard.press("ArrowLeft")
    assert answer(page, "cash") == last
    saved(page, "2 tasks")
    button(page, "Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert project.admin.status().spent == 2


def test_a_revoked_session_keeps_its_answers_for_the_next(page, begin):
    project = begin()
    project.system.admin.rotate_key(project.own.key_id)
    item = answer(page, "groc")
    expect(page.locator("#offline")).to_contain_text("session has ended")
    keys = [key for key in project.system.admin.list_keys() if key.project == project.name]
    sign_in(page, project.system, keys[-1].id)
    eventually(lambda: paid_for(project) == {item: "Groceries"})


def test_an_undo_and_a_new_answer_given_offline_leave_the_new_one_in_the_ledger(page, begin):
    project = begin()
    item = answer(page, "groc")
    saved(page, "1 task")
    page.context.set_offline(True)
    page.keyboard.press("ArrowLeft")
    assert answer(page, "cash") == item
    page.context.set_offline(False)
    saved(page, "1 task")
    assert paid_for(project) == {item: "Cash"}
