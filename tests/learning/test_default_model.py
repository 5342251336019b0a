"""What a fitted default model says, and its folder."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from askless.domain.classes import ClassInfo
from askless.domain.groups import summarise_groups, with_groups
from askless.errors import InvalidInputError
from askless.learning import cycle, default
from askless.learning.bundle import load_bundle, save_bundle
from askless.learning.labels import decide
from askless.learning.snapshot import LOOKUPS, Annotator
from askless.synthetic import CLASSES
from tests.learning.world import FREE, PRICED, World, transactions, with_answers


@pytest.fixture(scope="module")
def world():
    return World(rule_systems=(PRICED, FREE))


@pytest.fixture(scope="module")
def campaign(world):
    return world.run(64)


@pytest.fixture(scope="module")
def folder(world, campaign, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model [1]")
    save_bundle(folder, "default", world.pool.space, campaign.model)
    return folder


def test_new_rows_get_probabilities(campaign):
    rows = transactions(300, seed=1)
    beliefs = campaign.model.predict(rows.select("text", "amount"))
    assert (beliefs.shape, beliefs.dtype) == ((300, len(CLASSES)), np.float32)
    assert np.allclose(beliefs.sum(1), 1, atol=1e-4)
    assert (beliefs.argmax(1) == rows["label"].to_numpy()).mean() > 0.8


def test_a_row_is_predicted_alike_alone_and_among_others(campaign):
    rows = transactions(20, seed=2, merchants=None).select("text", "amount")
    alone = np.concatenate([campaign.model.predict(row) for row in rows.iter_slices(1)])
    assert np.allclose(alone, campaign.model.predict(rows), atol=1e-3)


def test_odd_rows_and_no_rows(campaign):
    rows = pl.DataFrame(
        {
            "text": ["", None, "42", "東京電力", "x" * 50_000, "\x00"],
            "amount": [None, 0.0, float("nan"), float("inf"), -1e300, 5.0],
        }
    )
    assert np.isfinite(campaign.model.predict(rows)).all()
    assert campaign.model.predict(rows.clear()).shape == (0, len(CLASSES))


def test_a_rule_label_counts_for_an_unknown_text(campaign):
    rows = pl.DataFrame({"text": ["zzqq vvkk"] * 2, "amount": -5.0, FREE.column: [3, None]})
    told, alone = campaign.model.predict(rows)
    assert told.argmax() == 3
    assert told[3] > 2 * alone[3]


def test_labels_say_where_they_came_from(world, campaign):
    labels = world.labels(campaign).with_columns(world.rows["rule"], world.rows["label"])
    by_person = labels.filter(source="person")
    assert labels["item"].to_list() == list(range(600))
    assert set(by_person["item"]) == set(campaign.snapshot.answers["item"])
    assert by_person["class_id"].equals(by_person["label"], check_names=False)
    others = labels.filter(pl.col("source") != "person")
    by_rule, by_model = (others.filter(source=source) for source in ("rule", "model"))
    assert by_rule["class_id"].equals(by_rule["rule"])
    assert 0 < len(by_rule) < (by_model["class_id"] == by_model["rule"]).sum()


def test_a_rule_is_the_source_only_where_it_changes_the_label(campaign):
    rows = transactions(600, seed=5, merchants=3000)
    rows = with_groups(rows.select("text", "amount", pl.col("rule").alias(FREE.column)))
    rows = rows.filter(~pl.col("group").is_in(campaign.model.memory.groups["group"].implode()))
    ids = [info.id for info in CLASSES]
    told, alone = (decide(campaign.model, r, ids) for r in (rows, rows.drop(FREE.column)))
    changed = (told["label"] != alone["label"]) & told["label"].eq_missing(rows[FREE.column])
    assert changed.sum() > 10
    assert ((told["source"] == "rule") == changed).all()
    assert set(alone["source"]) == {"model"}


def test_merged_classes_add_up_before_one_is_chosen(world):
    snapshot = world.start(0)
    model = default.fit(world.pool, snapshot)
    merged = dict.fromkeys(range(2, 12), 1)
    labels = cycle.label(model, world.pool, replace(snapshot, merged=merged, rule_systems=()))
    beliefs = model.predict(world.rows)
    beliefs[:, 1], beliefs[:, 2:12] = beliefs[:, 1:12].sum(1), 0
    assert labels["class_id"].to_list() == beliefs.argmax(1).tolist()
    assert labels["confidence"].to_numpy() == pytest.approx(beliefs.max(1), abs=1e-3)


@pytest.mark.parametrize("rows", [0, 150])
def test_a_part_of_the_pool_is_labelled_like_the_whole(world, campaign, rows):
    items = pl.int_range(200, 200 + rows, eager=True)
    labels = cycle.label(campaign.model, world.pool, campaign.snapshot, items)
    assert labels.drop("confidence").equals(
        world.labels(campaign)[200 : 200 + rows].drop("confidence")
    )


def test_a_correction_wins(world, campaign):
    item, wrong = campaign.snapshot.answers.select("item", "class_id").row(0)
    right = (wrong + 1) % len(CLASSES)
    snapshot = with_answers(campaign.snapshot, (item, "class", right, "correction"))
    labels = cycle.label(default.fit(world.pool, snapshot), world.pool, snapshot)
    assert labels.row(item) == (item, right, 1.0, "person")


def test_what_nobody_can_tell_is_unclassifiable_and_left_alone():
    murky = pl.DataFrame({"text": [f"XQZ TRANSFER {a}{b}" for a in "KLMN" for b in "PQRST"] * 3})
    world = World(pl.concat([murky, transactions()], how="diagonal"))

    def answer(task):
        return ("", "cannot_tell", None) if task.item < 60 else world.answer(task)

    campaign = world.run(80, answer=answer, batch_size=16)
    labels = world.labels(campaign)["class_id"]
    assert 0 < (campaign.ledger["item"] < 60).sum() <= 4
    assert labels[:60].null_count() > 30
    assert labels[60:].null_count() == 0


def test_store_numbers_split_a_group():
    rows = pl.DataFrame({"text": ["MART #1", "MART #2"] * 60, "label": [0, 1] * 60})
    world = World(rows.with_columns(amount=-9.0, rule=None))
    snapshot = with_answers(world.start(0), *[(n, "class", n % 2, "learn") for n in range(12)])
    beliefs = default.fit(world.pool, snapshot).predict(world.rows.select("text", "amount"))
    assert (beliefs.argmax(1) == rows["label"].to_numpy()).all()


def test_one_shop_of_a_chain_keeps_its_own_answer_against_all_the_others():
    shops = [(f"MART #{number}", int(number == 10)) for number in range(10, 30)]
    others = [(name, place + 2) for place, name in enumerate(["qoph", "zayin", "waw", "teth"])]
    rows = pl.DataFrame((shops + others * 2) * 3, ["text", "label"], orient="row")
    world = World(rows.with_columns(amount=-9.0, rule=None))
    answers = [(item, "class", rows["label"][item], "learn") for item in range(28)]
    snapshot = with_answers(world.start(0), *answers)
    model = default.fit(world.pool, snapshot)
    unanswered = replace(world.pool, items=world.pool.items.slice(28))
    for pool in (world.pool, unanswered):
        labels = cycle.label(model, pool, snapshot)["class_id"]
        assert labels.to_list() == rows["label"].tail(len(labels)).to_list()
    assert model.predict(pl.DataFrame({"text": ["MART #99"], "amount": -9.0})).argmax() == 0


def test_a_model_from_before_the_first_release_is_refused(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    facts = json.loads((file := tmp_path / "fitted" / "fitted.json").read_text())
    file.write_text(json.dumps(facts | {"version": 1}))
    with pytest.raises(InvalidInputError, match="first release"):
        load_bundle(tmp_path)


def test_class_ids_need_not_be_positions_and_classes_may_change(world):
    classes = (ClassInfo(40, "bakery"), ClassInfo(7, "airline", "flights"))
    snapshot = replace(world.start(0), classes=classes)
    labels = cycle.label(default.fit(world.pool, snapshot), world.pool, snapshot)
    assert set(labels["class_id"]) == {7, 40}


def test_features_do_not_depend_on_their_slice_or_on_storage(world, tmp_path):
    parts = summarise_groups(world.pool.items).iter_slices(37)
    pl.concat(map(world.pool.space.encode, parts)).write_parquet(tmp_path / "features.parquet")
    assert pl.read_parquet(tmp_path / "features.parquet").equals(world.pool.features)


def test_a_saved_model_predicts_and_plans_the_same(world, campaign, folder):
    loaded = load_bundle(folder)
    rows = transactions(100, seed=3).select("text", "amount")
    assert loaded.classes == CLASSES
    assert np.array_equal(loaded.predict(rows), campaign.model.predict(rows))
    for name, table in default.rank(loaded, world.pool, campaign.snapshot).items():
        assert table.equals(default.rank(campaign.model, world.pool, campaign.snapshot)[name])
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".parquet", ".safetensors"}


def test_wrong_newer_and_damaged_folders_are_named(folder, tmp_path):
    with pytest.raises(InvalidInputError, match="not a model folder"):
        load_bundle(tmp_path)
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "fitted" / "fitted.safetensors").write_bytes(b"cut")
    with pytest.raises(InvalidInputError, match="damaged"):
        load_bundle(tmp_path)
    manifest = json.loads((folder / "model.json").read_text()) | {"version": 2}
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(InvalidInputError, match="newer askless"):
        load_bundle(tmp_path)


def test_imported_labels_that_split_a_group_are_not_outvoted():
    rows = transactions(900, merchants=30)
    shifted = (pl.col("label") + (pl.int_range(pl.len()) % 4 == 0)) % len(CLASSES)
    rows = rows.with_columns(label=shifted, rule=shifted)
    world = World(rows, rule_systems=(replace(FREE, imported_labels=True),))
    assert world.accuracy(world.run(100)) == 1


def test_free_rules_that_guess_do_no_harm():
    rows = transactions(2000, merchants=400)
    guesses = np.random.default_rng(0).integers(len(CLASSES), size=2000)
    plain, noisy = World(rows), World(rows.with_columns(rule=guesses), rule_systems=(FREE,))
    assert noisy.accuracy(noisy.run(130)) > plain.accuracy(plain.run(130)) - 0.02


def test_a_model_outlives_changes_to_classes_and_rule_systems():
    world = World(annotators=(Annotator(0, "a", 1), Annotator(1, "b", 1)), rule_systems=(FREE,))
    lines = [(item, "class", label, "learn") for item, label in enumerate(world.rows["label"][:30])]
    snapshot = with_answers(world.start(1), *lines)
    model = default.fit(world.pool, snapshot)
    later = replace(snapshot, classes=(*CLASSES, ClassInfo(99, "new")), rule_systems=(PRICED,))
    later = with_answers(later, (50, "class", 99, "correction"))
    assert cycle.label(model, world.pool, later)["class_id"][50] == 99
    assert default.route(default.rank(model, world.pool, later), later).tasks


def test_a_group_whose_answers_differ_is_not_called_certain():
    rows = pl.DataFrame({"text": [f"MART #{n}" for n in range(100, 160)], "amount": -9.0})
    world = World(rows.with_columns(rule=0), rule_systems=(FREE,))
    lines = [(n, "class", int(n >= 5), "learn") for n in range(8)]
    beliefs = default.fit(world.pool, with_answers(world.start(0), *lines)).predict(rows[8:])
    assert 0.5 < beliefs[:, 0].min() <= beliefs[:, 0].max() < 0.8


def test_a_barely_tried_rule_system_does_not_overrule_a_proven_one():
    rows = transactions(2000, merchants=400).with_columns(rule=pl.col("label"))
    world = World(rows, rule_systems=(PRICED, FREE))
    lines = [(item, "class", label, "learn") for item, label in enumerate(rows["label"][:200])]
    lookups = pl.DataFrame(
        [(n, n, PRICED.id, rows["label"][n]) for n in range(10)], LOOKUPS, orient="row"
    )
    model = default.fit(world.pool, replace(with_answers(world.start(0), *lines), lookups=lookups))
    row = pl.DataFrame({"text": ["zzqq vvkk"], "amount": -5.0, FREE.column: 3})
    assert model.predict(row.with_columns(pl.lit(4).alias(PRICED.column))).argmax() == 3


def test_a_copy_of_a_rule_system_adds_little_confidence():
    world = World(transactions(2000, merchants=1500), rule_systems=(FREE,))
    copy = replace(FREE, id=2)
    lines = [(n, "class", label, "learn") for n, label in enumerate(world.rows["label"][:300])]
    snapshot = replace(with_answers(world.start(0), *lines), rule_systems=(FREE, copy))
    pool = replace(world.pool, items=world.pool.items.with_columns(rule_2=FREE.column))
    weights = [source.with_others for source in default.fit(pool, snapshot).sources.values()]
    assert sum(weights) == pytest.approx(1, abs=0.1)


def test_confidence_about_unseen_merchants_is_true_after_imported_labels():
    rows = transactions(2500, merchants=3000).with_columns(rule="label")
    world = World(rows[:1000], rule_systems=(replace(FREE, imported_labels=True),))
    model, later = world.run(64).model, with_groups(rows[1000:].drop("rule"))
    unseen = later.filter(~model.familiarity(later["group"])["known"]).drop("group")
    beliefs = model.predict(unseen)
    right = beliefs.argmax(1) == unseen["label"].to_numpy()
    assert beliefs.max(1).mean() == pytest.approx(right.mean(), abs=0.05)
