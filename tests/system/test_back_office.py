"""Predictions, and changes to a project that has already learned."""

import polars as pl
import pytest
from lxml import html

import askless
from askless.api.predictions import Item, PushedItem
from askless.api.projects import (
    ClassChange,
    NewClass,
    NewRuleSystem,
    ProjectChange,
    RuleSystemChange,
)
from askless.errors import AsklessError, ConflictError
from askless.files.options import ReadOptions
from askless.synthetic import generate
from harness.rule_server import RuleServer


def exported(project, folder):
    project.admin.export(folder / "out.parquet")
    return pl.read_parquet(folder / "out.parquet")


def class_id(project, name):
    return next(one.id for one in project.admin.get().classes if one.name == name)


def test_live_file_and_offline_predictions_agree(finished, tmp_path):
    rows = generate(200, seed=9).select("id", "text", "amount", "date")
    rows.write_csv(tmp_path / "new.csv")
    live = finished.admin.predict([Item(**row) for row in rows.to_dicts()])
    assert live.model_version == finished.admin.models()[0].version
    assert [p.id for p in live.predictions] == rows["id"].to_list()
    assert all(p.confidence >= p.alternatives[0].confidence for p in live.predictions)
    expected = [(p.label, p.source) for p in live.predictions]
    assert {source for _, source in expected} == {"model", "rule"}

    finished.admin.predict_file(tmp_path / "new.csv", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").select("predicted_label", "source").rows() == expected
    finished.admin.export_model(tmp_path / "model")
    offline = askless.load_model(tmp_path / "model").predict(rows["text"], rows["amount"])
    assert [(p.label, p.source) for p in offline] == expected

    alone = finished.admin.predict([Item(text=text) for text in rows["text"]], model_only=True)
    assert {p.source for p in alone.predictions} == {"model"}


def test_live_lookups_are_cached_counted_apart_and_missed_openly(system, tmp_path):
    with RuleServer(lambda item: "Groceries") as rules:
        remote = [{"name": "legacy", "spec": {"kind": "http", "url": rules.url}}]
        project = system.new_project(tmp_path, budget=10, rule_systems=remote)
        ann = project.annotator()
        project.admin.start()
        project.work(ann)
        spent, bought = project.admin.status().spent, rules.lookups
        item = Item(id="n1", text="NEW SHOP", amount=-1)
        for _ in range(2):
            project.admin.predict([item, item])
        assert rules.lookups == bought + 1
        project.admin.predict([item.model_copy(update={"amount": -2})])
        status = project.admin.status()
        assert (status.spent, status.rule_systems[0].live_lookups) == (spent, 2)

        project.admin.change_rule_system(1, RuleSystemChange(version="2"))
        project.work(ann)
        before = rules.lookups
        project.admin.predict([item])
        assert rules.lookups == before + 1

        rules.mode = "500"
        assert "legacy" in project.admin.predict([Item(text="OTHER SHOP")]).warnings[0]
        with pytest.raises(AsklessError, match="--model-only"):
            project.admin.predict_file(project.file, tmp_path / "out.csv")


def test_pushed_items_join_once_and_a_new_merchant_is_asked_about(finished, tmp_path):
    items = [PushedItem(id=f"n{n}", text=f"QUILLMOOR BOOKS {n}", amount=-9.5) for n in range(60)]
    assert finished.admin.push(items).added == 60
    assert finished.admin.push(items).added == 0
    groups = finished.settled().groups
    assert groups == finished.admin.status().encoded_groups
    finished.admin.change(ProjectChange(budget=70))
    assert any("QUILLMOOR" in task.text for task in finished.tasks(finished.ann))
    assert exported(finished, tmp_path)["id"].to_list()[-61:] == [
        finished.truth["id"][-1],
        *(item.id for item in items),
    ]


def test_a_pinned_model_keeps_predicting_while_classes_change(finished, tmp_path):
    admin, before = finished.admin, exported(finished, tmp_path)
    pinned = admin.pin_model(admin.models()[0].version)[0].version
    admin.change_class(class_id(finished, "Groceries"), ClassChange(name="Food"))
    admin.merge_class(class_id(finished, "Restaurants and cafes"), class_id(finished, "Food"))
    admin.add_class(NewClass(name="Crypto"))
    admin.correct(5, "crypto")
    finished.settled()
    assert admin.models()[0].version > pinned == admin.predict([Item(text="x")]).model_version

    merged = pl.col("predicted_label").replace(["Groceries", "Restaurants and cafes"], "Food")
    answered = pl.col("id").is_in(finished.asked) & (pl.int_range(pl.len()) != 5)
    for version in (pinned, None):
        admin.pin_model(version)
        after = exported(finished, tmp_path)
        assert after.select("predicted_label", "source").row(5) == ("Crypto", "person")
        assert not {"Groceries", "Restaurants and cafes"} & set(after["predicted_label"])
        assert after.filter(answered).select(merged).equals(before.filter(answered).select(merged))
    assert [model.version for model in admin.roll_back_model() if model.pinned] == [pinned]
    actions = [event.action for event in admin.events() if event.actor.startswith("admin (")]
    assert {"class.merged", "item.corrected", "model.pinned", "export.requested"} <= set(actions)


def test_a_search_says_why_an_item_has_its_label(finished):
    (found,) = finished.admin.search(finished.asked[0]).items
    truth = finished.truth.filter(id=found.id).row(0, named=True)
    assert (found.label, found.source, found.text) == (truth["label"], "person", truth["text"])
    own = {(e.source, e.name, e.label) for e in found.evidence if e.same_item}
    assert own == {("person", "ann", truth["label"]), ("rule", "table", truth["rule"])}
    assert finished.admin.search("(.*").items == []
    page = finished.admin.search("", limit=3)
    assert finished.admin.search("", start=page.next, limit=1).items[0].item == 3


def test_labels_that_the_bank_already_has_are_a_free_source(system, tmp_path):
    project = system.new_project(tmp_path, rows=20, budget=40)
    labelled = generate(800, seed=2)
    labelled.drop("rule").write_csv(tmp_path / "labelled.csv")
    project.admin.import_files([tmp_path / "labelled.csv"], ReadOptions(label="label"))
    project.truth = pl.concat([project.truth, labelled])
    ann = project.annotator()
    project.admin.start()
    project.work(ann)
    (source,) = project.admin.status().rule_systems
    assert (source.name, source.spent) == ("imported labels", 0)
    assert (exported(project, tmp_path)["predicted_label"] == project.truth["label"]).mean() > 0.9
    assert project.admin.predict([Item(text="x")]).predictions[0].source == "model"


def test_rule_systems_can_come_and_go_under_a_pinned_model(finished, tmp_path):
    admin = finished.admin
    admin.pin_model(admin.models()[0].version)
    admin.add_rule_system(NewRuleSystem(name="column", spec={"kind": "column", "column": "rule"}))
    admin.remove_rule_system(1)
    assert "rule" not in exported(finished, tmp_path)["source"]
    assert admin.rule_errors().total == 0
    finished.settled()
    admin.pin_model(None)
    assert "rule" in exported(finished, tmp_path)["source"]
    (said,) = admin.predict([Item(text="QQ", columns={"rule": "travel"})]).predictions
    assert (said.label, said.source) == ("Travel", "rule")


def test_a_correction_that_names_what_it_replaces_undoes_no_later_one(finished):
    item = next(one for one in finished.admin.search("").items if one.label != "Groceries")
    finished.admin.correct(item.item, "Cash", replaces=item.label)
    finished.admin.correct(item.item, "Groceries", replaces="Cash")
    with pytest.raises(ConflictError, match="corrected to 'Groceries'"):
        finished.admin.correct(item.item, "Cash", replaces=item.label)
    assert finished.admin.search(item.id).items[0].label == "Groceries"


def test_rule_errors_keep_currencies_apart_and_rare_payees_out_of_the_report(system, tmp_path):
    shop = [
        ("ZIPWHEEL RIDES", f"A{n}", ("EUR", "JPY")[n % 2], -10 - n % 2 * 990) for n in range(20)
    ]
    rows = [*shop, ("JANE ROE RENT", "A0", "EUR", -750)]
    truth = pl.DataFrame(
        rows, ["text", "account", "currency", "amount"], orient="row"
    ).with_columns(id=pl.row_index().cast(str), label=pl.lit("Health"), old=pl.lit("Cash"))
    rules = [{"name": "old", "spec": {"kind": "column", "column": "old"}}]
    project = system.new_project(tmp_path, truth=truth, budget=6, rule_systems=rules)
    ann = project.annotator(expert=True)
    project.admin.start()
    project.work(ann)
    lines = {(e.pattern, e.currency, e.rows, e.money) for e in project.admin.rule_errors().errors}
    assert lines == {
        ("zipwheel rides", "EUR", 10, 100),
        ("zipwheel rides", "JPY", 10, 10_000),
        ("jane roe rent", "EUR", 1, 750),
    }
    system.cli("report", project.name, tmp_path / "report.html")
    text = " ".join(html.parse(tmp_path / "report.html").find("body").text_content().split())
    assert "zipwheel rides" in text
    assert "Cash Health 2 21" in text
    assert not {"jane", "750"} & set(text.split())


def test_a_file_is_predicted_as_the_projects_own_were_read(system, tmp_path):
    rows = generate(200, seed=1).rename({"text": "Info"}).with_columns(Description=pl.lit("Card"))
    rows.drop("label").write_csv(file := tmp_path / "rows.csv")
    project = system.new_project(tmp_path, rows=20, budget=5)
    project.admin.import_files([file], ReadOptions(text=["Info"], id="none", matches="keep"))
    project.admin.start()
    project.settled()
    project.admin.export_model(tmp_path / "model")
    summaries = (
        project.admin.predict_file(file, tmp_path / "out.csv"),
        askless.load_model(tmp_path / "model").label_file(
            file, ReadOptions(), tmp_path / "out.csv"
        ),
    )
    assert [summary.used["text"] for summary in summaries] == [["Info"], ["Info"]]


def test_a_search_for_an_id_gives_that_item_first(system, tmp_path):
    truth = generate(30, seed=1).with_columns(
        id=pl.int_range(680, 710).cast(pl.String), text=pl.col("text") + " 701"
    )
    project = system.new_project(tmp_path, truth=truth)
    project.admin.start()
    project.settled()
    first = project.admin.search("701")
    ids = [item.id for item in first.items + project.admin.search("701", first.next).items]
    assert ids == ["701", *(str(number) for number in range(680, 710) if number != 701)]
