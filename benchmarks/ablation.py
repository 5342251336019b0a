"""What each ingredient earns: the default method at a cost of 250, with one thing changed.

python -m benchmarks.ablation --seeds 3
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
import torch

from askless.domain.groups import normalise, summarise_groups, with_groups
from askless.learning.default import blend, mixing
from askless.learning.default.space import _class_names
from askless.learning.default.terms import hash_texts
from askless.learning.default.views import WIDTH, fit_views
from askless.learning.paper.vectors import train_fasttext
from benchmarks.accuracy import show, summarise
from benchmarks.accuracy_tasks import Task, cached_pool, curve, load_task, measure, parser

run = partial(curve, budgets=(125, 250))


def no_amounts(task: Task, seed: int) -> list[dict]:
    pool, blank = cached_pool(task), pl.lit(None, pl.Float64).alias("amount")
    items = with_groups(pool.items.with_columns(blank).collect()).lazy()
    pool = replace(pool, items=items, features=pool.space.encode(summarise_groups(items)))
    return run(replace(task, test=task.test.with_columns(blank)), seed, pool=pool)


def no_class_names(task: Task, seed: int) -> list[dict]:
    pool = cached_pool(task)
    same = tuple(replace(task.classes[0], id=info.id) for info in task.classes)
    return run(replace(task, classes=same), seed, pool=pool)


def no_groups(task: Task, seed: int) -> list[dict]:
    pool = cached_pool(task)
    own = pl.col("item").hash().alias("group")
    features = pool.items.select("item", "group").collect().join(pool.features, on="group")
    features = features.with_columns(own).drop("item")
    return run(
        task, seed, pool=replace(pool, items=pool.items.with_columns(own), features=features)
    )


def rules_believed(task: Task, seed: int) -> list[dict]:
    """Every rule label is taken as 99% right."""
    fitted = blend._trust_prior

    def fixed(skill: torch.Tensor, classes: int) -> tuple[torch.Tensor, torch.Tensor]:
        mean, spread = (torch.zeros_like(part) for part in fitted(skill, classes))
        mean[:, 0] = 4.6
        return mean, spread

    with patch.object(blend, "_trust_prior", fixed):
        return run(task, seed)


def without_view(name: str, task: Task, seed: int) -> list[dict]:
    with patch.dict(mixing.LADDERS, {name: (0.0,)}):
        return run(task, seed)


def with_fasttext(task: Task, seed: int) -> list[dict]:
    """fastText vectors from the pool's text, as a view in place of the opening words."""
    pool = cached_pool(task)
    texts = [normalise(frame["text"]) for frame in (task.pool, task.test)]
    model = train_fasttext(texts[0], seed)
    names = pl.concat([*texts, _class_names(task.classes)]).unique().sort()
    vectors = np.stack([[model.get_sentence_vector(name)] * 2 for name in names])
    views = pool.space.ready_views.copy()
    places = np.searchsorted(pool.space.ready_names, hash_texts(names))
    views[places, -WIDTH:] = fit_views(vectors).project(vectors)[:, 0].cpu()
    space = replace(pool.space, ready_views=views)
    features = space.encode(summarise_groups(pool.items))
    return run(task, seed, pool=replace(pool, space=space, features=features))


CHANGES: dict[str, Callable[[Task, int], list[dict]]] = {
    "none": run,
    "margin": partial(run, strategy="margin"),
    "0/1 loss": partial(run, strategy="expected-error-01"),
    "no amounts": no_amounts,
    "no class names": no_class_names,
    "no groups": no_groups,
    "rules believed": rules_believed,
    "no neighbours' meaning": partial(without_view, "smoothing"),
    "no opening words": partial(without_view, "lead"),
    "fastText for opening words": with_fasttext,
}


def main() -> None:
    arguments = parser(__doc__).parse_args()
    points = []
    for name in arguments.tasks:
        task = load_task(name, arguments.data)
        for change, campaign in CHANGES.items():
            if change != "no amounts" or task.pool["amount"].count():
                key = f"change: {change}"
                points.append(measure(key, task, arguments.seeds, partial(campaign, task)))
    table = summarise(pl.concat(points)).filter(budget=250)
    show(table.pivot("task", index="run", values="accuracy"))


if __name__ == "__main__":
    main()
