"""Scoring on a labelled file. Its label column is taken out before any model or rule sees a row."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from askless.api.evaluation import Evaluation
from askless.domain.amounts import commonest_currency, money_in
from askless.domain.classes import ClassNames, class_key
from askless.domain.findings import Interval
from askless.errors import InvalidInputError
from askless.files.currencies import currencies
from askless.files.options import ReadOptions
from askless.files.transactions import Transactions, read_transactions
from askless.learning.audit.intervals import weighted_interval
from askless.learning.audit.measuring import RIGHT
from askless.learning.evaluation.scores import compare, score_model
from askless.learning.labeller import Labeller
from askless.learning.labels import UNCLASSIFIABLE

_LABELS_NAMED = 5


def evaluate_file(
    classifiers: Mapping[int | None, Labeller],
    path: Path,
    options: ReadOptions,
    *,
    name: str | None = None,
) -> Evaluation:
    """`classifiers` are one project's, by version; a model folder has none."""
    first = next(iter(classifiers.values()))
    options = options.model_copy(update={"label": options.label or "label"})
    read = read_transactions(path, options, name=name, layouts=first.layouts)
    truth, notes = _truth(read.items["label"], first.names, name or path.name)
    labelled = truth.is_not_null()
    blind = _without_labels(read, labelled, name or path.name)
    amounts = currencies(blind.original.lazy(), read.summary.amount_columns()).collect()
    amounts = amounts.with_columns(blind.items["amount"])
    currency = commonest_currency(amounts)
    facts = amounts.select(money=money_in(currency), truth=truth.filter(labelled))
    if others := len(amounts.filter(pl.col("amount") != 0, facts["money"] == 0)):
        notes.append(f"Rows in other currencies are left out of the accuracy by money: {others:,}.")

    versions = {}
    for version, classifier in classifiers.items():
        evidence, labels, said = classifier.label_read(blind)
        known = classifier.model.familiarity(evidence["group"])["known"]
        versions[version] = facts.with_columns(label=labels["predicted_label"], known=known)
        notes += [*_leak_notes(classifier, read), *said]
    return Evaluation(
        on="file",
        rows=len(facts),
        currency=currency,
        models=[score_model(v, rows, first.names, _by_money(rows)) for v, rows in versions.items()],
        comparisons=compare(versions),
        notes=list(dict.fromkeys(notes)),
        file=read.summary,
    )


def _truth(labels: pl.Series, names: ClassNames, file: str) -> tuple[pl.Series, list[str]]:
    """Each label as its class is called now. One that is no class stays, and so counts as wrong."""
    spellings = {key: names.by_id[class_id] for key, class_id in names.ids.items()}
    spellings.setdefault(UNCLASSIFIABLE, UNCLASSIFIABLE)
    distinct = labels.drop_nulls().unique(maintain_order=True).to_list()
    classes = {
        label: spellings[class_key(label)] for label in distinct if class_key(label) in spellings
    }
    if not distinct:
        raise InvalidInputError(f"{file} has no label in any row.")
    strange = [label for label in distinct if label not in classes]
    named = ", ".join(map(repr, strange[:_LABELS_NAMED])) + ", …" * (len(strange) > _LABELS_NAMED)
    if not classes:
        raise InvalidInputError(
            f"No label in {file} is one of the classes: {named}. Name its column with --label."
        )
    notes = []
    if strange:
        rows = labels.is_in(strange).sum()
        notes.append(f"Rows whose label is no class count as wrong: {rows:,}, with {named}.")
    if blank := labels.null_count():
        notes.append(f"Rows without a label are left out: {blank:,}.")
    return labels.replace(classes), notes


def _without_labels(read: Transactions, keep: pl.Series, file: str) -> Transactions:
    (column,) = read.summary.used["label"]
    for role, columns in read.summary.used.items():
        if role != "label" and column in columns:
            raise InvalidInputError(f"{file}: {column!r} cannot be both the label and the {role}.")
    return replace(
        read,
        original=read.original.drop(column).filter(keep),
        items=read.items.drop("label").filter(keep),
    )


def _leak_notes(classifier: Labeller, read: Transactions) -> list[str]:
    (column,) = read.summary.used["label"]
    return [
        f"{rules.system.name!r} reads {column!r}, which holds the truth here and is kept from it."
        for rules in classifier.rules
        if column in rules.spec.columns
    ]


def _by_money(rows: pl.DataFrame) -> tuple[float, Interval] | None:
    right, wrong = (rows.filter(which)["money"].to_numpy() for which in (RIGHT, ~RIGHT))
    total = right.sum() + wrong.sum()
    return (right.sum() / total, weighted_interval(right, wrong)) if total else None
