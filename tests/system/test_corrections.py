"""Filtering the search, reviews, feedback, and taking each back."""

import polars as pl
import pytest

from askless.api.access import NewKey
from askless.api.feedback import FeedbackItem
from askless.api.predictions import Item, PushedItem
from askless.api.projects import ProjectChange
from askless.api.search import ReviewRequest
from askless.client import Client
from askless.errors import AsklessError, InvalidInputError, NotFoundError
from askless.synthetic import generate

MERCHANT = "QUILLFEATHER STORES"


@pytest.fixture(scope="module")
def project(system, tmp_path_factory):
    """Finished. One merchant has 30 rows of one customer and a row each of 20 others."""
    row = pl.int_range(pl.len())
    truth = generate(300, seed=1).with_columns(
        text=pl.when(row < 50).then(pl.lit(MERCHANT)).otherwise("text"),
        label=pl.when(row < 50).then(pl.lit("Groceries")).otherwise("label"),
        amount=pl.when(row < 50).then(-20.0).otherwise("amount"),
        account=pl.format("DE{}", pl.when(row < 30).then(1000).otherwise(row + 1000)),
    )
    folder = tmp_path_factory.mktemp("corrections")
    project = system.new_project(folder, truth=truth, budget=40, options={"audit": 10})
    project.ann = project.annotator(expert=True)
    project.admin.start()
    project.work(project.ann)
    return project


def exported(project):
    project.settled()
    project.admin.export(out := project.file.with_name("labels.csv"))
    return pl.read_csv(out, schema_overrides={"id": pl.String})


def all_found(project, **conditions):
    ids, start = [], 0
    while start is not None:
        page = project.admin.search(start=start, limit=70, **conditions)
        ids, start = ids + [item.id for item in page.items], page.next
    return ids


def test_each_filter_finds_what_the_export_has(project):
    labels, confidence = exported(project), pl.col("confidence")
    for conditions, wanted in (
        ({}, True),
        ({"label": "groceries"}, pl.col("predicted_label") == "Groceries"),
        ({"below": 0.6}, confidence < 0.6),
        ({"at_least": 0.6, "source": "model"}, (confidence >= 0.6) & (pl.col("source") == "model")),
        ({"query": "quill", "below": 1}, (pl.col("text") == MERCHANT) & (confidence < 1)),
    ):
        assert [] != all_found(project, **conditions) == labels.filter(wanted)["id"].to_list()
    first = labels["id"][0]
    assert all_found(project, query=first, label="Groceries") == [first]
    assert all_found(project, query=first, label="Cash") == []
    with pytest.raises(InvalidInputError, match="no class 'Yachts'"):
        project.admin.search(label="Yachts")
    with pytest.raises(NotFoundError, match="no import"):
        project.admin.search(import_id=10**9)


def test_a_lone_annotator_gets_an_unlikely_answer_back_and_the_second_word_stands(system, tmp_path):
    project = system.new_project(
        tmp_path, rows=600, budget=170, options={"batch_size": 55}, buffer=0
    )
    ann = project.annotator()
    project.admin.start()
    seen, changed = set(), {}
    while (leases := ann.lease(200, wait=2)).state != "finished":
        answers = project.right_answers(leases.tasks)
        for task, answer in zip(leases.tasks, answers, strict=True):
            if (own := task.fields["id"]) in seen:
                changed[own] = answer.label = "Health" if answer.label == "Cash" else "Cash"
            seen.add(own)
        assert all(result.status == "accepted" for result in ann.answer(answers))
    assert project.settled().spent == len(seen) + len(changed) == 170
    assert changed
    assert changed == {own: project.admin.search(own).items[0].label for own in changed}


def test_a_review_waits_for_money_and_then_comes_first(project):
    admin, doubtful = project.admin, exported(project).sort("confidence")["id"][:3].to_list()
    assert admin.send_to_review(ReviewRequest(below=0.99, dry_run=True)).added > 3
    with pytest.raises(AsklessError, match="no item 'nowhere'"):
        admin.send_to_review(ReviewRequest(ids=[doubtful[0], "nowhere"]))
    assert admin.status().reviews == 0

    sent = admin.send_to_review(ReviewRequest(ids=doubtful))
    assert (sent.added, sent.cost, sent.money_left) == (3, 3, 0)
    assert admin.send_to_review(ReviewRequest(ids=doubtful)).added == 0
    assert any("3 of the items sent to review wait" in note for note in project.settled().notes)
    admin.change(ProjectChange(budget=43))
    assert sorted(project.work(project.ann)) == sorted(doubtful)
    assert set(doubtful) <= set(all_found(project, source="person"))
    assert admin.status().reviews == 0

    # A reviewer may look again at their own answer.
    admin.send_to_review(ReviewRequest(ids=doubtful[:1]))
    admin.change(ProjectChange(budget=44))
    assert project.work(project.ann) == doubtful[:1]

    project.system.cli("items", "review", project.name, "--below", 0.9, "--yes")
    assert admin.search(below=0.9).items[0].in_review
    admin.cancel_reviews()
    assert (project.settled().reviews, admin.status().spent) == (0, 44)


def test_a_correction_is_taken_back(project):
    admin = project.admin
    item = admin.search(MERCHANT, source="model").items[0]
    with pytest.raises(NotFoundError, match="no correction"):
        admin.withdraw_correction(item.item)
    admin.send_to_review(ReviewRequest(items=[item.item]))
    admin.correct(item.item, "Income")
    project.system.cli("items", "correct", project.name, item.id, "Cash")
    (now,) = admin.search(item.id).items
    assert (now.label, now.corrected, now.in_review) == ("Cash", True, False)
    for _ in range(2):
        admin.withdraw_correction(item.item)
    project.settled()
    (now,) = admin.search(item.id).items
    assert (now.label, now.source, now.corrected) == ("Groceries", "model", False)


def test_one_customer_does_not_relabel_a_merchant_and_many_do(project):
    def predicted():
        project.settled()
        return office.predict([Item(text=MERCHANT, amount=-20)]).predictions[0].label

    def send(ids, label):
        results = office.feedback([FeedbackItem(id=one, label=label) for one in ids])
        return {result.status for result in results}

    key = NewKey(name="office", role="back_office", project=project.name)
    office = Client(project.system.url, project.system.admin.create_key(key).key)
    office, ids, before = office.project(project.name), project.truth["id"], project.settled()
    assert send(ids[:30], "Cash") == {"accepted"}
    assert send(ids[:30], "cash") == {"repeat"}
    assert predicted() == "Groceries"
    assert send(ids[30:50], "Cash") == {"accepted"}
    assert predicted() == "Cash"
    status = project.admin.status()
    assert (status.feedback, status.spent) == (50, before.spent)
    assert status.measured_against == before.measured_against
    assert [one.name for one in project.admin.annotators()] == ["ann"]
    assert send(ids[:1], "Income") == {"corrected"}
    assert send(ids[:50], None) == {"undone"}
    assert (predicted(), project.admin.status().feedback) == ("Groceries", 0)


def test_feedback_and_reviews_meet_a_second_import_and_an_erasure(project):
    admin = project.admin
    twins = [PushedItem(id="007", text="CORNER SHOP", account=name) for name in ("A1", "B2")]
    admin.push(twins)
    given = [
        FeedbackItem(id="7", label="Cash"),
        FeedbackItem(id="007", label="Cash"),
        FeedbackItem(id="007", label="Yachts", account="a-1"),
        FeedbackItem(id="007", label="Cash", account="a-1"),
    ]
    statuses = [result.status for result in admin.feedback(given)]
    assert statuses == ["not_found", "invalid", "invalid", "accepted"]
    file = project.file.with_name("feedback.csv")
    file.write_text("ID;Label;Account\r\n007;Income;B2\r\n", encoding="utf-8-sig")
    assert "1 accepted" in project.system.cli("items", "feedback", project.name, file).stdout

    assert admin.send_to_review(ReviewRequest(import_id=admin.imports()[-1].id)).added == 2
    admin.erase_account("A1")
    status = project.settled()
    assert (status.feedback, status.reviews) == (1, 1)
