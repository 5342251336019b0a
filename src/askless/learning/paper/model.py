"""The classifier and the annotator model, which estimates whether the rule system is right."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from askless.domain.classes import ClassInfo
from askless.learning.device import device
from askless.learning.method import SOURCE, Beliefs, Expectation, FeatureSpace, Grounds, Pool
from askless.learning.paper import stored
from askless.learning.paper.network import Network, train
from askless.learning.paper.progress import (
    Progress,
    chosen_items,
    follow_ups,
    is_under_way,
    rule_system_of,
    with_evidence,
)
from askless.learning.paper.vectors import WordVectors
from askless.learning.paper.words import count_words, words_of
from askless.learning.snapshot import Snapshot

ACCEPT_FROM = 0.85
ROWS_AT_ONCE = 100_000

_FILE = "networks.safetensors"
_NETWORKS = ("classifier", "annotator_model")


@dataclass(frozen=True, eq=False)
class PaperModel:
    """A network is trained when it is first used: random sampling needs no classifier."""

    classes: tuple[ClassInfo, ...]
    rule_column: str | None
    make_classifier: Callable[[], Network | None]  # none until there is a label to learn from
    make_annotator_model: Callable[[], Network | None] = lambda: None

    fields = ()  # the published method reads the text alone

    @cached_property
    def classifier(self) -> Network | None:
        return self.make_classifier()

    @cached_property
    def annotator_model(self) -> Network | None:
        return self.make_annotator_model()

    def classify(self, texts: pl.Series) -> NDArray[np.float32]:
        """The classifier's probabilities, texts x classes."""
        if self.classifier is None:
            return np.full((len(texts), len(self.classes)), 1 / len(self.classes), np.float32)
        return self.classifier.probabilities(words_of(texts))

    def trust(self, texts: pl.Series) -> NDArray[np.float32]:
        """The annotator model's estimate that the rule system is right about each text."""
        if self.annotator_model is None:
            return np.zeros(len(texts), np.float32)
        return self.annotator_model.probabilities(words_of(texts))[:, 1]

    def predict(self, rows: pl.DataFrame) -> NDArray[np.float32]:
        return self._with_rules(self.classify(rows["text"]), rows["text"], self._votes(rows))

    def beliefs(
        self, rows: pl.DataFrame, pool: Pool | None = None
    ) -> tuple[NDArray[np.uint32], Iterator[Beliefs]]:
        starts = range(0, max(1, len(rows)), ROWS_AT_ONCE)
        runs = (self._believe(rows.slice(start, ROWS_AT_ONCE)) for start in starts)
        return np.arange(len(rows), dtype=np.uint32), runs

    def expects(self, rows: pl.DataFrame, column: str, meant: NDArray[np.bool_]) -> Expectation:
        """The rule system is judged on the texts for which its label would be taken."""
        trust = self.trust(rows["text"])
        judged = (trust >= ACCEPT_FROM) & (column == self.rule_column)
        fit = (self.classify(rows["text"]) * meant).sum(1)
        prior = self.classify(pl.Series([""]))[0]
        return Expectation(fit, trust * judged, meant @ np.maximum(prior, 1 / len(prior)))

    def gain_from(self, rows: pl.DataFrame, column: str) -> NDArray[np.float32]:
        """A trusted rule label is taken, whatever the classifier thinks."""
        trust = self.trust(rows["text"])
        return trust * ((trust >= ACCEPT_FROM) & (column == self.rule_column))

    def familiarity(self, groups: pl.Series) -> pl.DataFrame:
        """The networks remember no merchant, and so call none unseen."""
        return groups.to_frame().select(
            known=pl.repeat(True, pl.len()),
            by_wording=pl.repeat(True, pl.len()),
            answers=pl.repeat(0, pl.len(), dtype=pl.UInt32),
        )

    def amount_key(self, amount: float | None) -> Hashable:
        return None

    def grounds(self, rows: pl.DataFrame, meant: NDArray[np.bool_]) -> Grounds:
        if self.rule_column is None:
            return Grounds({"text": np.ones(len(rows), np.float32)})
        votes = self._votes(rows)
        agrees = (votes >= 0) & meant[np.arange(len(rows)), votes]
        by_rule = self.gain_from(rows, self.rule_column) * agrees
        return Grounds({"text": 1 - by_rule, self.rule_column: by_rule})

    def settled(self, rows: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
        """People's answers, and the rule labels that the cycle accepted."""
        chosen = with_evidence(rows.lazy().filter(chosen_items(snapshot)), snapshot)
        by_person = pl.col("kind").is_in(["class", "cannot_tell"]).fill_null(False)
        answered = chosen.filter(by_person).select(
            "item",
            class_id="person",
            confidence=(pl.col("kind") == "class").cast(pl.Float64),
            source=pl.lit("person", SOURCE),
        )
        ids = [info.id for info in self.classes]
        accepted = chosen.filter(~by_person, "accepted", pl.col("rule").is_in(ids))
        places = _places(accepted["rule"], self.classes)
        beliefs = self.classify(accepted["text"])[np.arange(len(accepted)), places]
        accepted = accepted.select("item", class_id="rule").with_columns(
            confidence=pl.Series(beliefs, dtype=pl.Float64), source=pl.lit("rule", SOURCE)
        )
        return pl.concat([answered, accepted])

    def save(self, folder: Path) -> None:
        networks = {name: network for name in _NETWORKS if (network := getattr(self, name))}
        arrays = {
            f"{name}.{part}": values.cpu().numpy()
            for name, network in networks.items()
            for part, values in network.weights.items()
        }
        facts = {
            "classes": [asdict(info) for info in self.classes],
            "rule_column": self.rule_column,
            "vocabularies": {name: net.vocabulary.to_list() for name, net in networks.items()},
        }
        stored.write(folder / _FILE, arrays, facts)

    def _votes(self, rows: pl.DataFrame) -> NDArray[np.int64]:
        if self.rule_column is None or self.rule_column not in rows.columns:
            return np.full(len(rows), -1)
        return _places(rows[self.rule_column], self.classes)

    def _with_rules(
        self, alone: NDArray[np.float32], texts: pl.Series, votes: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        """Probabilities in which a trusted rule label has its estimate."""
        if (votes < 0).all():
            return alone
        probabilities, trust = alone.copy(), self.trust(texts)
        trusted = (trust >= ACCEPT_FROM) & (votes >= 0)
        probabilities[trusted] *= 1 - trust[trusted, np.newaxis]
        probabilities[trusted, votes[trusted]] += trust[trusted]
        return probabilities

    def _believe(self, rows: pl.DataFrame) -> Beliefs:
        alone, votes = self.classify(rows["text"]), self._votes(rows)
        if self.classifier is None:
            alone = np.zeros_like(alone)
        probabilities = self._with_rules(alone, rows["text"], votes)
        return Beliefs(probabilities, alone, votes[:, np.newaxis], np.zeros(len(rows), np.float32))


def fit(pool: Pool, snapshot: Snapshot) -> PaperModel:
    rows = with_evidence(pool.items.filter(chosen_items(snapshot)), snapshot)
    progress = Progress.of(snapshot)
    if progress.chosen > snapshot.options.paper.first_rows and (
        is_under_way(snapshot) or len(follow_ups(pool, snapshot))
    ):
        # The networks learn from whole batches, so rounds within a batch train nothing anew.
        rows = rows.filter(~pl.col("item").is_in(progress.batch))
    rows = rows.with_columns(label=pl.coalesce("person", pl.when("accepted").then("rule")))
    rows = rows.filter(pl.col("label").is_in([info.id for info in snapshot.classes]))
    space, seed = cast(WordVectors, pool.space), snapshot.options.seed

    labels = _places(rows["label"], snapshot.classes)
    networks = [partial(_network, rows["text"], labels, len(snapshot.classes), space, seed)]
    if snapshot.options.paper.scenario == "hybrid":
        compared = rows.filter("looked_up")
        agreed = compared["rule"].eq_missing(compared["label"]).cast(pl.Int64).to_numpy()
        networks.append(partial(_network, compared["text"], agreed, 2, space, seed))
    system = rule_system_of(snapshot)
    rule_column = system.column if system else None
    return PaperModel(snapshot.classes, rule_column, *networks)


def load_model(folder: Path, space: FeatureSpace) -> PaperModel:
    arrays, facts = stored.read(folder / _FILE)

    def network(name: str) -> Network | None:
        if name not in facts["vocabularies"]:
            return None
        weights = {
            key.removeprefix(f"{name}."): torch.tensor(values, device=device())
            for key, values in arrays.items()
            if key.startswith(f"{name}.")
        }
        return Network(pl.Series(facts["vocabularies"][name], dtype=pl.String), weights)

    classes = tuple(ClassInfo(**info) for info in facts["classes"])
    classifier, annotator_model = map(network, _NETWORKS)
    return PaperModel(classes, facts["rule_column"], lambda: classifier, lambda: annotator_model)


def _places(class_ids: pl.Series, classes: tuple[ClassInfo, ...]) -> NDArray[np.int64]:
    """Each class's place among the outputs, or -1."""
    places = {info.id: place for place, info in enumerate(classes)}
    known = class_ids.cast(pl.Int64).replace_strict(places, default=-1, return_dtype=pl.Int64)
    return known.fill_null(-1).to_numpy()


def _network(
    texts: pl.Series, targets: NDArray[np.int64], outcomes: int, space: WordVectors, seed: int
) -> Network | None:
    if texts.is_empty():
        return None
    lines = words_of(texts)
    embedding = space.of(count_words(lines)["word"])
    examples = tuple(lines.to_list()), targets.tobytes()
    return _train_once(*examples, outcomes, embedding.tobytes(), embedding.shape[1], seed)


@lru_cache(maxsize=len(_NETWORKS))
def _train_once(
    lines: tuple[str, ...], targets: bytes, outcomes: int, embedding: bytes, width: int, seed: int
) -> Network:
    """`train`, with arguments that can be compared with the last round's."""
    series = pl.Series(lines, dtype=pl.String)
    vectors = np.frombuffer(embedding, np.float32).reshape(-1, width)
    vocabulary = count_words(series)["word"]
    return train(series, np.frombuffer(targets, np.int64), outcomes, vocabulary, vectors, seed)
