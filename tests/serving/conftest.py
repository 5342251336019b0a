import polars as pl
import pytest

import askless
from askless.synthetic import CLASSES, generate


def with_source(rows):
    """`llm` stands for a priced source that is right about nine texts in ten."""
    errs = pl.col("text").str.len_bytes() % 10 == 0
    return rows.with_columns(llm=pl.when(errs).then(pl.lit("Travel")).otherwise("label"))


POOL, NEW = with_source(generate(1200, seed=1)), with_source(generate(600, seed=9))


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A model of two-level classes that has learned to weigh the priced column `llm`."""
    parents = {"Groceries": "Food", "Restaurants and cafes": "Food"}
    lines = [(info.name, info.description, parents.get(info.name, "Rest")) for info in CLASSES]
    root = tmp_path_factory.mktemp("serving")
    classes = pl.DataFrame(lines, ["class", "description", "parent"], orient="row")
    classes.write_csv(root / "classes.csv")
    campaign = askless.Campaign(
        POOL.drop("label", "rule"),
        root / "classes.csv",
        text="text",
        id="id",
        sources=[askless.Source("llm", price=0.01)],
        encoder="none",
        audit=0,
    )
    truth = dict(POOL.select("id", "label").iter_rows())
    for _ in range(3):
        campaign.tell({one: truth[one] for one in campaign.ask(30)["id"]})
    campaign.save_model(root / "model")
    return root / "model"


@pytest.fixture(scope="session")
def model(folder):
    return askless.load_model(folder)
