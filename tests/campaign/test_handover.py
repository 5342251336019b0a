"""The notebook page and the README's example as they stand, and a campaign on a server."""

import polars as pl
import pytest

from askless.campaign.frame_campaign import Campaign, Source
from askless.errors import ConflictError
from askless.synthetic import CLASSES
from harness.embedded import Project
from harness.manual import examples


def test_the_notebook_page_runs(system, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKLESS_URL", system.url)
    monkeypatch.setenv("ASKLESS_KEY", system.key)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    exec(
        "\n".join(examples("docs/python.md", "python", "In a notebook")).replace(
            '"cards"', '"notebook"'
        ),
        names,
    )
    assert (names["labelled"]["predicted_label"] == names["frame"]["label"]).mean() > 0.85
    assert names["project"].status().items == 600


def test_a_project_goes_on_from_the_campaigns_answers_and_audits_other_rows(system, bank, tmp_path):
    def free(row):
        return row["rule"]

    sources = [free, Source(free, price=0.1, name="priced")]
    campaign = Campaign(
        bank, [c.name for c in CLASSES], id="id", sources=sources, audit=10, budget=25
    )
    while len(rows := campaign.ask(12)):
        campaign.tell(dict(rows.select("id", "label").rows()))
    campaign.tell({bank["id"][0]: "unclassifiable"})
    told = campaign.labels().filter(source="person").select("id", "predicted_label")

    with pytest.warns(UserWarning, match="'priced' was left out"):
        admin = campaign.to_project("handed", budget=10, client=system.admin)
    project = Project(system, "handed", bank, tmp_path)
    person = project.annotator()
    admin.start()
    audited = project.work(person)
    admin.export(tmp_path / "out.parquet")
    exported = pl.read_parquet(tmp_path / "out.parquet")
    assert exported.select(bank.columns).equals(bank)
    assert (
        exported.filter(pl.col("id").is_in(told["id"].implode())).select(told.columns).equals(told)
    )
    status = admin.status()
    assert [system.name for system in status.rule_systems] == ["free"]
    assert status.spent == len(audited) == 10
    assert not set(audited) & set(told["id"])
    with pytest.raises(ConflictError), pytest.warns(UserWarning):
        campaign.to_project("handed", budget=10, client=system.admin)
    assert admin.status().items == len(bank)


def test_the_readmes_example_runs():
    (example,) = (block for block in examples("README.md", "python") if "askless.Campaign" in block)
    names = {}
    exec(example, names)
    campaign, frame = names["campaign"], names["frame"]
    right = (campaign.labels()["predicted_label"] == frame["label"]).mean()
    assert frame["rule"].eq_missing(frame["label"]).mean() < right <= campaign.accuracy.high
