"""A model's life after its first campaign, a quarter at a time, against `askless up`.

    python -m benchmarks.decay [--data ../shared/data] [--seed 0]

A simulated annotator answers with the file's labels. toronto-later's test rows are imported by
quarter, and toronto's, which are in random order, in as many equal parts.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

from askless.api.projects import ProjectChange
from askless.api.webhooks import NewWebhook
from askless.domain.groups import with_groups
from askless.learning import decay
from askless.learning.conduct import Doubt
from harness.embedded import Embedded, Project
from harness.rule_server import RuleServer

BUDGET = 500
QUARTERS = 16
PATIENCE = 1_800  # seconds
LIVES = {
    "pinned": ("toronto-later", 0),
    "50-a-quarter": ("toronto-later", 50),
    "random-order": ("toronto", 0),
}


def quarters(folder):
    rows = pl.read_csv(folder / "test.csv", try_parse_dates=True)
    if folder.name == "toronto":
        part = pl.format("part {}", pl.int_range(pl.len()) * QUARTERS // pl.len() + 1)
    else:
        rows = rows.sort("date", maintain_order=True)
        part = pl.format("{} Q{}", pl.col("date").dt.year(), pl.col("date").dt.quarter())
    return rows.with_columns(part=part).partition_by("part", as_dict=True, include_key=False)


def live(system, name, folder, allowance, seed, scratch):
    """Without an allowance the first model is pinned."""
    pool, parts = (pl.read_csv(folder / "pool.csv", try_parse_dates=True), quarters(folder))
    settings = ["--budget", BUDGET, "--rules", "column:rule", "--seed", seed]
    system.cli("create", name, "--classes", folder / "classes.txt", *settings)
    project = Project(system, name, pl.concat([pool, *parts.values()]), scratch / "rows.csv")
    admin, annotator = project.admin, project.annotator()

    def add(rows):
        rows.drop("label").write_csv(project.file)
        admin.import_files([project.file])

    def accuracy(rows):
        admin.export(out := scratch / "labels.parquet")
        both = rows.join(pl.read_parquet(out, columns=["id", "predicted_label"]), on="id")
        return (both["label"] == both["predicted_label"]).mean()

    add(pool)
    admin.start()
    project.work(annotator, PATIENCE)
    if not allowance:
        admin.pin_model(project.settled(PATIENCE).model.version)
    print(f"\n{name}: the pool's labels are {accuracy(pool):.3f} right")
    print("part      rows  right  confidence  unseen  expected  disagreement  signals  webhooks")
    with RuleServer(respond=lambda _: (200, {}, {})) as receiver:
        admin.add_webhook(NewWebhook(url=receiver.url, events=["quality.dropped"]))
        for (part,), rows in parts.items():
            add(rows)
            episode = project.settled(PATIENCE).decay
            if allowance:
                admin.change(ProjectChange(budget=admin.status().budget + allowance))
                project.work(annotator, PATIENCE)
                project.settled(PATIENCE)
            seen = [one for one in admin.monitoring().periods if one.origin == "imports"][-1]
            print(
                f"{part:8} {len(rows):5}  {accuracy(rows):.3f}  {seen.confidence.value:10.3f}"
                f"  {seen.unseen.value:6.3f}  {seen.unseen.expected:8.3f}"
                f"  {seen.disagreement[0].value:12.3f}"
                f"  {','.join(episode.signals) if episode else '-':7}  {len(receiver.requests)}",
                flush=True,
            )
    print(f"All new rows: {accuracy(pl.concat(parts.values())):.3f} right at the end")


def false_alarms(folder, splits):
    """The test of unseen merchants needs no model, so it can be run on many random splits."""
    groups = with_groups(pl.read_csv(folder / "large.csv.gz")).select("group")
    for pool_rows in (500, 9_000):
        alarms = 0
        for seed in range(splits):
            rows = groups.sample(pool_rows + 10_000, shuffle=True, seed=seed)
            merchants, doubt = decay.Merchants.of(rows["group"].head(pool_rows)), Doubt()
            for batch in merchants.marked(rows.tail(10_000)).iter_slices(10_000 // QUARTERS):
                found = decay.compare(batch, {decay.UNSEEN: merchants.unseen})
                if (doubt := doubt.after(found[decay.UNSEEN][1])).suspended:
                    break
            alarms += doubt.suspended
        print(f"A pool of {pool_rows:,} rows: {alarms} false alarms in {splits} splits", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--lives", nargs="+", choices=LIVES, default=list(LIVES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", default="auto")
    parser.add_argument("--splits", type=int, default=200)
    options = parser.parse_args()
    false_alarms(options.data / "toronto", options.splits)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Embedded(Path(scratch, "data"), encoder=options.encoder) as system,
    ):
        for name in options.lives:
            task, allowance = LIVES[name]
            live(system, name, options.data / task, allowance, options.seed, Path(scratch))


if __name__ == "__main__":
    main()
