"""A loaded model: frames, scikit-learn's interface, priced sources, corrections and files."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, get_scorer

from askless.errors import InvalidInputError
from askless.files.options import ReadOptions
from askless.learning import file_labelling
from askless.learning.corrections import Corrections
from harness.chat_server import ChatServer
from harness.embedded import run_cli
from harness.manual import examples
from tests.serving.conftest import NEW, POOL

X = NEW.drop("label", "rule")
SAYS = dict(NEW.select("text", "llm").iter_rows())


def test_frames_lists_and_probabilities_agree(model):
    frame = pd.DataFrame(X.to_dict(as_series=False), index=range(1000, 400, -1))
    labelled, chances = model.label(frame), model.predict_proba(frame)
    listed = model.predict(X["text"], X["amount"], columns={"llm": X["llm"]})
    assert labelled[list(frame)].equals(frame)
    assert list(labelled["predicted_label"]) == list(model.predict(frame)) == listed
    assert listed == [one.label for one in listed] == list(model.classes_[chances.argmax(1)])
    assert list(model.label(X)["predicted_label"]) == listed
    assert np.allclose(chances.sum(1), 1)
    assert np.allclose(chances.max(1), [one.confidence for one in listed], atol=2e-4)
    assert copy.deepcopy(listed[0]).alternatives == listed[0].alternatives
    accuracy = get_scorer("accuracy")(model, frame, NEW["label"].to_list())
    assert accuracy == accuracy_score(NEW["label"], listed) > 0.8


def test_a_frame_of_one_row_or_none_or_other_names(model):
    assert model.label(X.head(0)).columns == model.label(X.head(1)).columns
    assert model.predict_proba([]).shape == (0, len(model.classes_))
    renamed = X.head(50).rename({"text": "Zeile"}).with_columns(source=pl.lit("web"))
    out = model.label(renamed, text="Zeile")
    assert out["predicted_label"].equals(model.label(X.head(50))["predicted_label"])
    assert set(out["input_source"]) == {"web"}
    with pytest.raises(InvalidInputError, match="brings its own"):
        model.predict(X, amounts=X["amount"])


def test_a_parent_is_as_likely_as_its_classes_together(model):
    out, chances = model.label(X), model.predict_proba(X)
    is_food = np.isin(model.classes_, ["Groceries", "Restaurants and cafes"])
    food = out["predicted_label"].is_in(list(model.classes_[is_food])).to_numpy()
    assert list(out["predicted_parent"]) == list(np.where(food, "Food", "Rest"))
    expected = np.where(food, chances @ is_food, chances @ ~is_food)
    assert np.allclose(out["parent_confidence"], expected, atol=2e-4)
    first = model.predict(X.head(1), explain=True)[0]
    assert first.parent == out["predicted_parent"][0]


def test_a_priced_source_is_asked_once_and_only_where_it_could_change_the_label(model):
    everywhere = replace(model.rules[0], system=replace(model.rules[0].system, price=0))
    with ChatServer(SAYS.get) as server:
        given = model.with_rules(server.spec(name="llm"))
        labels = given.predict(pl.concat([X, X]).drop("llm"))
    assert len(server.answered) == len(set(server.answered)) < 0.6 * X["text"].n_unique()
    all_asked, alone = replace(model, rules=[everywhere]).predict(X), model.alone().predict(X)
    assert (labels[: len(X)] == all_asked).mean() > 0.98 > (alone == all_asked).mean()


def test_past_its_cap_the_model_answers_and_says_so(model):
    with ChatServer(SAYS.get) as server:
        given = model.with_rules(server.spec(name="llm", monthly_cap=5))
        with pytest.warns(UserWarning, match="monthly cap"):
            said = given.predict(X["text"], X["amount"], explain=True)
    assert len(server.answered) == 5
    alone = model.alone().predict(X["text"], X["amount"])
    capped = [place for place, one in enumerate(said) if one.explanation.votes[0].state == "cap"]
    assert capped
    assert [said[place] for place in capped] == [alone[place] for place in capped]


def test_an_outside_model_is_sent_nothing_that_was_not_declared(model):
    with ChatServer(SAYS.get) as server:
        given = model.with_rules(server.spec(name="llm", in_house=False))
        with pytest.warns(UserWarning, match="may not leave"):
            given.predict(X)
    assert server.answered == []


def test_the_command_logs_what_leaves(folder, tmp_path):
    X.drop("llm").write_csv(tmp_path / "in.csv")
    with ChatServer(lambda text: "Travel") as server:
        settings = {"name": "llm", "in_house": False, "show_all_texts": True, "monthly_cap": 7}
        rules = server.write_settings(tmp_path / "model.toml", **settings)
        done = run_cli(
            "predict", folder, tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--rules", rules
        )
    assert "monthly cap" in done.stdout
    assert len(pl.read_csv(tmp_path / "out.csv")) == len(X)
    logged = pl.read_csv(tmp_path / "out.disclosures.csv")["item_id"]
    assert len(logged) == len(server.answered) == 7
    assert set(logged) < set(X["id"])


def test_a_source_that_the_model_never_weighed_is_refused(model):
    with pytest.raises(InvalidInputError, match="learned to weigh: 'llm'"):
        model.with_rules("http://127.0.0.1:1/")


def test_an_explanation_accounts_for_the_label(model):
    rows = pl.concat([POOL.head(200), NEW.head(200)])
    said = model.predict(rows.drop("label"), explain=True)
    for one in said:
        shares = [part.share for part in (*one.explanation.votes, *one.explanation.fields)]
        assert sum(shares) == pytest.approx(1, abs=1e-3)
    by_rule = [(one, *one.explanation.votes) for one in said if one.source == "rule"]
    assert {vote.state for _, vote in by_rule} == {"answered", "remembered"}
    assert all(vote.share > 0 and vote.label in (one, None) for one, vote in by_rule)
    assert max(one.explanation.answers_for for one in said) > 0
    strangers = [one.explanation for one in said if not one.explanation.known_merchant]
    assert {(one.answers_for, one.answers_against) for one in strangers} == {(0, 0)}


def corrected(model, *lines):
    """Each line has a text, an amount, a merchant code and a class."""
    rows = [(n, *line[:3], model.names.ids[line[3].lower()]) for n, line in enumerate(lines)]
    items = pl.DataFrame(rows, ["item", "text", "amount", "code:mcc", "class_id"], orient="row")
    return replace(model, corrections=Corrections.of(model.model, model.names, items))


def reached(model, *rows):
    table = pl.DataFrame(rows, ["text", "amount", "code:mcc"], orient="row")
    return [one.corrected_item for one in model.predict_rows(model.consult(table).evidence, 0)]


def test_how_far_a_correction_reaches(model):
    one = corrected(replace(model, rules=()), ("ZORBLAT #12", -5.0, "5411", "Cash"))
    assert reached(
        one,
        ("Zorblat #977", -80.0, "5411"),
        ("ZORBLAT #12", None, None),
        ("ZORBLAT #12", 5.0, "5411"),  # a credit
        ("ZORBLAT #12", -5.0, "7011"),
        ("ZORBLAT CAFE", -5.0, "5411"),
    ) == [0, 0, None, None, None]
    two = corrected(one, ("ZORBLAT #12", -5.0, None, "Cash"), ("ZORBLAT #13", -5.0, None, "Travel"))
    stores = [(f"ZORBLAT #{store}", -5.0, None) for store in (12, 13, 14)]
    assert reached(two, *stores) == [0, 1, None]
    assert two.predict_proba(["ZORBLAT #13"], [-5])[0][list(two.classes_).index("Travel")] == 1


def test_a_correction_against_several_answers_holds_for_its_text_alone(model):
    said = model.predict(POOL.drop("label"), explain=True)
    place = next(n for n, one in enumerate(said) if one.explanation.answers_for > 1)
    text, amount = POOL["text"][place], POOL["amount"][place]
    other = next(name for name in model.classes_ if name != said[place])
    fixed = corrected(replace(model, rules=()), (text, amount, None, other))
    assert reached(fixed, (text, amount, None), (f"{text} 4711", amount, None)) == [0, None]


def test_a_file_in_parts_gets_the_labels_of_the_whole(model, tmp_path, monkeypatch):
    rows = pl.concat([X] * 10)
    rows.write_csv(tmp_path / "in.csv")
    monkeypatch.setattr(file_labelling, "_ROWS_AT_ONCE", 1)
    parts = []
    file_labelling.label_file(
        model,
        tmp_path / "in.csv",
        ReadOptions(),
        tmp_path / "out.csv",
        None,
        lambda *part: parts.append(part),
    )
    assert len(parts) > 1
    out = pl.read_csv(tmp_path / "out.csv")
    assert out["id", "predicted_label"].equals(model.label(rows)["id", "predicted_label"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


def test_the_examples_in_the_docs(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder.parent)
    exec("\n".join(examples("docs/python.md", "python", "Saved models")), {})
    assert capsys.readouterr().out.split() == ["Groceries"] * 4 + ["True"] * 2
