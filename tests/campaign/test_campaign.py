import json
from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import askless
from askless.campaign.frame_campaign import Campaign, Source
from askless.cli.new_project import ProjectFlags
from askless.domain.project_settings import LearningOptions
from askless.errors import InvalidInputError
from askless.files.options import ReadOptions
from askless.simulation.run import Simulation
from askless.synthetic import CLASSES, write_sample

NAMES = [info.name for info in CLASSES]
SMALL = pl.DataFrame(
    {"id": ["007", "08", "9"], "text": ["SHELL 12", "ALDI 7", "BP 3"], "n": [1, 2, 3]}
)


def as_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


def opened(bank, **options):
    return Campaign(bank.drop("label"), NAMES, text="text", id="id", **options)


def answer(campaign, bank, *counts):
    truth, asked = dict(bank.select("id", "label").rows()), []
    for count in counts:
        ids = campaign.ask(count)["id"].to_list()
        campaign.tell({id_: truth[id_] for id_ in ids})
        asked += ids
    return asked


@pytest.fixture(scope="module")
def taught(bank):
    campaign = opened(bank, sources=["rule"], encoder="none")
    return campaign, answer(campaign, bank, 40, 7, 53)


def test_it_asks_for_as_many_rows_as_wanted_and_labels_the_rest(bank, taught):
    campaign, asked = taught
    labels = campaign.labels()
    assert len(set(asked)) == campaign.spent == 100
    assert labels.drop("predicted_label", "confidence", "source").equals(bank.drop("label"))
    assert set(labels.filter(source="person")["id"]) == set(asked)
    right = labels["predicted_label"] == bank["label"]
    assert right.filter(labels["source"] == "person").all()
    rules = bank["rule"].eq_missing(bank["label"]).mean()
    assert right.mean() > rules + 0.05
    assert 0.5 < campaign.accuracy.low < right.mean() <= campaign.accuracy.high
    assert campaign.source_accuracy["rule"].low < rules < campaign.source_accuracy["rule"].high
    assert campaign.ledger().select("item_id", "price").rows() == [(id_, 1) for id_ in asked]


def test_it_draws_reports_and_gives_its_model(taught, tmp_path):
    campaign, _ = taught
    axes = campaign.plot(Figure().subplots())
    (_, low), (spent, high) = axes.collections[1].get_segments()[-1]
    assert (spent, low, high) == (100, campaign.accuracy.low, campaign.accuracy.high)
    campaign.write_report(tmp_path / "report.html")
    assert "simulated" not in (tmp_path / "report.html").read_text()
    campaign.save_model(tmp_path / "model")
    texts = ["FRESHWICK #123", "OAKDALE PIZZERIA"]
    assert askless.load_model(tmp_path / "model").predict(texts) == campaign.model.predict(texts)
    assert campaign.spent == 100


def test_pandas_gives_the_same_and_keeps_its_index_and_types(bank, taught):
    frame = as_pandas(bank.drop("label")).set_index(pd.RangeIndex(1000, 0, -2))
    frame["date"] = frame["date"].astype("datetime64[s]")
    frame["rule"] = frame["rule"].astype("category")
    frame["source"] = [Decimal(1), {"any": "thing"}] * 250
    campaign = Campaign(frame, NAMES, text="text", id="id", sources="rule")
    assert answer(campaign, bank, 40, 7, 53) == taught[1]
    labels = campaign.labels()
    own = labels.iloc[:, :-3].rename(columns={"input_source": "source"})
    pd.testing.assert_frame_equal(own, frame)
    assert labels["confidence"].to_list() == taught[0].labels()["confidence"].to_list()
    assert campaign.ledger()["item_id"].to_list() == taught[1]


@pytest.mark.parametrize("library", [pl.DataFrame, as_pandas])
@pytest.mark.parametrize(
    ("ids", "classes"),
    [(["007", "7", "7.0"], ["01", "1"]), ([2**62 + 1, 2**62, 0], [5411, 5541])],
)
def test_ids_and_classes_come_out_as_they_went_in(library, ids, classes):
    frame = library(SMALL.with_columns(id=pl.Series(ids), mcc=pl.lit("0742")))
    campaign = Campaign(frame, classes, text="text", id="id")
    campaign.tell({ids[0]: classes[0], ids[1]: classes[1], ids[2]: "unclassifiable"})
    labels = campaign.labels()
    assert (labels["id"].to_list(), labels["mcc"][0]) == (ids, "0742")
    assert labels["predicted_label"].to_list()[:2] == classes
    unclear = labels["predicted_label"][2]
    assert pd.isna(unclear) if isinstance(classes[0], int) else unclear == "unclassifiable"


def test_without_an_id_column_the_pandas_index_serves():
    frame = as_pandas(SMALL.drop("id")).set_index(pd.Index([date(2025, 1, n) for n in (3, 1, 2)]))
    campaign = Campaign(frame, [1, 2], text="text")
    rows = campaign.ask(2)
    campaign.tell(pd.Series([2.0, float("nan")], index=rows.index))
    assert campaign.labels().loc[rows.index[0], "predicted_label"] == 2
    assert list(campaign.ask(1).index) == [rows.index[1]]


def test_rows_stay_next_until_told_and_answers_can_be_changed_or_taken_back(bank):
    campaign = opened(bank, audit=0)
    first, second, third = campaign.ask(3)["id"]
    assert campaign.ask(2)["id"].to_list() == [first, second]
    with pytest.raises(InvalidInputError, match=r"'Grocerys' is not one .* mean 'Groceries'"):
        campaign.tell({first: "Cash", second: "Grocerys"})
    assert campaign.spent == 0

    unasked = next(id_ for id_ in bank["id"] if id_ not in (first, second, third))
    campaign.tell({first: "cash", unasked: "Cash"})
    campaign.tell({first: "Housing"})
    campaign.skip([second])
    said = campaign.labels().filter(source="person").select("id", "predicted_label")
    assert (dict(said.rows()), campaign.spent) == ({first: "Housing", unasked: "Cash"}, 1)
    assert campaign.ask(1)["id"].to_list() == [third]

    campaign.undo([first, second, unasked])
    assert campaign.spent == len(campaign.labels().filter(source="person")) == 0
    assert set(campaign.ask(3)["id"]) == {first, second, third}


def test_it_stops_at_the_budget_and_goes_on_when_that_is_raised(bank):
    campaign = opened(bank, budget=10)
    assert len(answer(campaign, bank, 8, 8, 8)) == campaign.spent == 10
    assert campaign.stop_reason == "budget"
    with pytest.raises(InvalidInputError, match="less than the 10 in use"):
        campaign.budget = 9
    campaign.budget = 15
    assert len(answer(campaign, bank, 8)) == 5


def test_a_free_function_is_its_column_and_a_priced_one_is_asked_where_it_pays(bank, taught):
    said, called = dict(bank.select("id", "rule").rows()), []
    free = opened(bank.drop("rule"), sources=[lambda row: said[row["id"]]])
    assert answer(free, bank, 40) == taught[1][:40]

    def priced(rows):
        called.extend(rows["id"])
        return rows["rule"]

    campaign = opened(bank, sources=[Source(priced, price=0.1, batch=True)], audit=0)
    assert not called
    answer(campaign, bank, 16, 16)
    assert campaign.ledger().filter(source="priced")["item_id"].to_list() == called
    assert 0 < len(called) < len(bank) / 2
    assert campaign.spent == pytest.approx(32 + 0.1 * len(called))


def test_a_source_that_fails_costs_nothing_and_one_that_names_no_class_warns(bank):
    def down(row):
        raise ConnectionError

    campaign = opened(bank, sources=[Source(down, price=0.1)])
    with pytest.raises(ConnectionError):
        answer(campaign, bank, 16, 16)
    assert campaign.ledger().filter(source="down").is_empty()
    with pytest.warns(UserWarning, match="'account' gives labels that are not classes"):
        opened(bank, sources=["account"])


def test_a_saved_campaign_goes_on_as_if_it_had_not_stopped(bank, tmp_path):
    def legacy(row):
        return row["rule"]

    campaign = opened(bank, sources=[Source(legacy, price=0.1), "rule"], budget=90, seed=4)
    answer(campaign, bank, 20)
    campaign.ask(5)
    folder, frame = tmp_path / "saved", bank.drop("label")
    campaign.save(folder)
    campaign.save(folder)
    assert {p.suffix for p in folder.rglob("*.*")} == {".json", ".parquet", ".safetensors"}

    again = Campaign.load(folder, frame, sources=[legacy])
    assert answer(again, bank, 20) == answer(campaign, bank, 20)
    assert again.labels().equals(campaign.labels())
    assert (again.spent, again.budget, again.accuracy) == (campaign.spent, 90, campaign.accuracy)

    with pytest.raises(InvalidInputError, match="'legacy' was not saved"):
        Campaign.load(folder, frame)
    with pytest.raises(InvalidInputError, match="made from other rows"):
        Campaign.load(folder, frame.reverse(), sources=[legacy])
    with pytest.raises(InvalidInputError, match="holds something else"):
        campaign.save(tmp_path)
    (folder / "answers.parquet").write_text("cut")
    with pytest.raises(InvalidInputError, match="incomplete or damaged"):
        Campaign.load(folder, frame, sources=[legacy])
    manifest = json.loads((folder / "campaign.json").read_text())
    (folder / "campaign.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(InvalidInputError, match="newer askless"):
        Campaign.load(folder, frame)


def test_it_buys_what_simulate_buys(tmp_path):
    truth = write_sample(tmp_path, 300, seed=5)
    truth.write_csv(pool := tmp_path / "pool.csv")
    classes, rules = tmp_path / "classes.csv", tmp_path / "rules.csv"
    options = LearningOptions(encoder="none", audit=0, seed=2)
    flags = ProjectFlags(classes=classes, rules=[str(rules)], budget=64, options=options)
    simulation = Simulation(flags.new_project("p"), pool, pool, ReadOptions(), ["you:1:expert"])
    simulation.run(tmp_path / "run", lambda spent: None)

    campaign = Campaign(truth, classes, id="id", sources=[rules], budget=64, audit=0, seed=2)
    answer(campaign, truth, 32, 32)
    assert campaign.ledger().equals(pl.read_csv(tmp_path / "run" / "ledger.csv"))


def test_two_levels_of_classes_give_parents():
    classes = ["Car > Fuel", "Car > Repair", "Food > Groceries"]
    campaign = Campaign(SMALL, classes, text="text", id="id")
    campaign.tell({"007": "Car > Fuel", "08": "Groceries"})
    labels = campaign.labels().select("predicted_label", "predicted_parent")
    assert labels.rows()[:2] == [("Car > Fuel", "Car"), ("Food > Groceries", "Food")]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"frame": [{"text": "a"}]}, "pandas or polars DataFrame, not a list"),
        ({"frame": SMALL.clear()}, "has no rows"),
        ({"frame": SMALL.with_columns(id=pl.lit("a"))}, "'a' twice, in rows 0 and 1"),
        ({"frame": SMALL.with_columns(id=pl.Series(["a", None, "c"]))}, "no usable value in row 1"),
        ({"frame": SMALL.with_columns(text=pl.Series(["a", "b", None]))}, "row 2: .*no text"),
        ({"frame": SMALL.with_columns(amount=pl.Series(["1", "2", "x"]))}, "row 2: .*`amount`"),
        ({"frame": pd.DataFrame([[1, 2]], columns=["id", "id"])}, "two columns named 'id'"),
        ({"id": "ID"}, "no id column 'ID'"),
        ({"id": None}, "Name the column that identifies a row"),
        ({"text": "words"}, "`text` 'words' is not one of its columns"),
        ({"features": ["cost"]}, "`features` 'cost' is not one of its columns"),
        ({"classes": ["a"]}, "two classes"),
        ({"classes": ["a", "A "]}, "given twice"),
        ({"classes": ["a", 1]}, "1 does not fit"),
        ({"classes": ["a", "Unclassifiable"]}, "nobody can tell"),
        ({"classes": None}, "takes a list"),
        ({"budget": -1}, "budget"),
        ({"seed": "x"}, "seed"),
        ({"audit": 9}, "more than the budget"),
        ({"audti": 1}, "no option 'audti'. Did you mean 'audit'"),
        ({"sources": ["rule"]}, "no column 'rule'"),
        ({"sources": [3]}, "not a int"),
        ({"sources": ["n", "n"]}, "Two sources are named 'n'"),
        ({"sources": [Source(len, name="n")]}, "name of a column"),
        ({"sources": [Source(len, batch=True)]}, "one class for each of the 3 rows"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(changes, problem):
    given = {"frame": SMALL, "classes": ["a", "b"], "text": "text", "id": "id"} | changes
    with pytest.raises(InvalidInputError, match=problem):
        Campaign(**given)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda campaign: campaign.ask(0), "from 1, not 0"),
        (lambda campaign: campaign.tell({7: "a"}), "No row has the id 7. The first has '007'"),
        (lambda campaign: campaign.tell(SMALL), "dict of ids and labels"),
        (lambda campaign: campaign.skip("9"), "'9' is not being asked for"),
    ],
)
def test_bad_calls_are_refused_with_the_cause(call, problem):
    with pytest.raises(InvalidInputError, match=problem):
        call(Campaign(SMALL, ["a", "b"], text="text", id="id"))
