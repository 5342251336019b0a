"""A vendor's share of the tasks beside its forecast, through all services.

toronto's rows get made-up holders. A simulated expert at 1 is always right, and a simulated vendor
at 0.2 is right nine times in ten. Audit answers are not counted.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.api.people import NewAnnotator, NewAnswer
from askless.api.projects import NewProject
from askless.client import Client
from askless.domain.groups import normalise
from askless.files.options import ReadOptions
from harness.embedded import Embedded

DECLARED = {"none": [], "half": ["half=yes"], "all": ["type=card payment"]}
HOLDERS = 500
VENDOR_ACCURACY = 0.9


def run(system: Embedded, data: Path, declared: str, budget: float, seed: int) -> dict:
    draws = random.Random(seed)
    pool = pl.read_csv(data / "pool.csv", infer_schema=False)
    classes = (data / "classes.txt").read_text(encoding="utf-8").splitlines()
    in_half = {name: draws.random() < 0.5 for name in normalise(pool["text"]).unique().sort()}
    rows = pool.drop("label", "old_rule").with_columns(
        account=pl.Series([f"H{draws.randrange(HOLDERS)}" for _ in range(len(pool))]),
        type=pl.lit("Card payment"),
        half=pl.Series(["yes" if in_half[name] else "no" for name in normalise(pool["text"])]),
    )
    file = system.data.with_name("pool.csv")
    rows.write_csv(file)
    new = NewProject(
        name=f"{declared}-{seed}",
        budget=budget,
        classes=[{"name": name} for name in classes],
        rule_systems=[{"name": "rules", "spec": {"kind": "column", "column": "rule"}}],
        options={"seed": seed, "encoder": "auto"},
        share_when=DECLARED[declared],
        buffer=0,
    )
    admin = system.admin.project(system.admin.create_project(new).name)
    admin.import_files([file], ReadOptions(account="account"))
    expert = admin.add_annotator(NewAnnotator(name="expert", expert=True))
    vendor = admin.add_annotator(
        NewAnnotator(name="vendor", price=0.2, external=True, fields=["id"])
    )
    admin.start()

    truth = dict(pool.select("id", "label").iter_rows())

    def answer(task, accuracy: float) -> NewAnswer:
        label = truth[task.fields["id"]]
        if draws.random() >= accuracy:
            label = draws.choice([name for name in classes if name != label])
        return NewAnswer(task=task.id, label=label)

    people = [
        (Client(system.url, added.key).project(new.name), accuracy)
        for added, accuracy in ((expert, 1), (vendor, VENDOR_ACCURACY))
    ]
    while (status := admin.status()).state != "finished":
        assert not status.stuck, status.problems
        for client, accuracy in people:
            client.answer([answer(task, accuracy) for task in client.lease(256, wait=0.3).tasks])
    answers = {one.name: one.answers for one in status.annotators}
    tasks = sum(answers.values()) - status.audit_answers
    return {
        "declared": declared,
        "seed": seed,
        "items it may see": vendor.shareable,
        "forecast": vendor.shareable_tasks,
        "its share of tasks": answers["vendor"] / tasks,
        "tasks": tasks,
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, default=Path("../shared/data/toronto"))
    options.add_argument("--declared", nargs="+", choices=DECLARED, default=list(DECLARED))
    options.add_argument("--budget", type=float, default=250)
    options.add_argument("--seeds", nargs="+", type=int, default=[1])
    given = options.parse_args()
    runs = []
    with TemporaryDirectory() as folder, Embedded(Path(folder) / "data") as system:
        for seed in given.seeds:
            for declared in given.declared:
                runs.append(run(system, given.data, declared, given.budget, seed))
                print(runs[-1], flush=True)
    with pl.Config(float_precision=3):
        print(pl.DataFrame(runs).drop("seed").group_by("declared", maintain_order=True).mean())


if __name__ == "__main__":
    main()
