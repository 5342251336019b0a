"""A language model, replayed on loopback, as a source of a campaign and of a simulation."""

import polars as pl
import pytest

from askless.campaign import rounds
from askless.campaign.frame_campaign import Campaign, Source
from askless.cli.new_project import ProjectFlags
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.errors import InvalidInputError
from askless.files.options import ReadOptions
from askless.learning.plan import Plan, PlannedLookup
from askless.learning.snapshot import RuleSystem, Snapshot
from askless.simulation.run import Simulation
from askless.synthetic import CLASSES, generate, write_bank
from harness.chat_server import ChatServer

POOL, TEST = (generate(300, seed=seed, codes=True) for seed in (0, 1))


@pytest.fixture
def chat():
    truth = dict(pl.concat([POOL, TEST]).select("text", "label").rows())
    with ChatServer(lambda text: truth.get(text, "Groceries")) as server:
        yield server


def simulate(folder, settings, share_when=(), ask_remote=False):
    write_bank(folder, {})
    POOL.write_csv(folder / "pool.csv")
    TEST.write_csv(folder / "test.csv")
    flags = ProjectFlags(
        classes=folder / "classes.csv",
        rules=[str(settings)],
        budget=30,
        share_when=share_when,
        options=LearningOptions(encoder="none", audit=0),
    )
    files = folder / "pool.csv", folder / "test.csv"
    simulation = Simulation(flags.new_project("p"), *files, ReadOptions(), ask_remote=ask_remote)
    return simulation.run(folder / "run", lambda spent: None)


def test_the_test_file_is_looked_up_only_on_request_and_within_the_cap(chat, tmp_path):
    settings = chat.write_settings(tmp_path / "model.toml", monthly_cap=40, calls_per_second=1000)
    outcome = simulate(tmp_path, settings, ask_remote=True)
    assert outcome.test_lookups == 40
    assert outcome.accuracy_with_rules > outcome.model_accuracy
    assert not (tmp_path / "run/disclosures.csv").exists()


def test_an_outside_model_sees_declared_rows_only_and_each_is_recorded(chat, tmp_path):
    settings = chat.write_settings(tmp_path / "model.toml", in_house=False, calls_per_second=1000)
    outcome = simulate(tmp_path, settings, share_when=["mcc"])
    assert (outcome.test_lookups, outcome.accuracy_with_rules) == (0, None)
    disclosed = set(pl.read_csv(tmp_path / "run/disclosures.csv")["item_id"])
    bought = pl.read_csv(tmp_path / "run/ledger.csv").filter(source="model")["item_id"]
    assert len(disclosed) == len(chat.answered) > 0
    assert disclosed <= set(bought) <= set(POOL.drop_nulls("mcc")["id"])


def test_a_campaign_shows_its_answers_as_examples_and_saves_no_address(chat, tmp_path):
    source = Source(chat.spec(examples=2, calls_per_second=1000), name="llm")
    names = [info.name for info in CLASSES]
    campaign = Campaign(POOL, names, id="id", sources=[source], audit=0)
    campaign.tell(dict(POOL[:20].select("id", "label").rows()))
    campaign.ask(4)
    shown = {m["content"] for sent in chat.requests for m in sent.body["messages"][1:-1]}
    assert shown & set(POOL[:20]["text"])
    campaign.save(tmp_path / "saved")
    assert chat.url not in (tmp_path / "saved/campaign.json").read_text()
    with pytest.raises(InvalidInputError, match="'llm' was not saved"):
        Campaign.load(tmp_path / "saved", POOL)
    assert Campaign.load(tmp_path / "saved", POOL, sources=source).spent == campaign.spent > 0


def test_an_abstention_is_charged_and_a_failure_is_not():
    start = Snapshot(LearningOptions(), CLASSES, (), (RuleSystem(1, "rules", UNIT),), 9 * UNIT)
    plan = Plan(lookups=tuple(PlannedLookup(item, 1) for item in range(3)))
    after = rounds.accept(plan, start, lambda *_: [4, None, rounds.UNANSWERED])
    assert (after.committed, after.lookups["class_id"].to_list()) == (2 * UNIT, [4, None, None])
