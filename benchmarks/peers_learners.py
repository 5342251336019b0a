"""scikit-activeml's strategies, with logistic regression on all that askless is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, RandomSampling, TypiClust, UncertaintySampling
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from askless.domain.frames import places_of
from askless.domain.groups import normalise
from askless.learning.default.terms import BUCKETS
from benchmarks.accuracy_tasks import Task, cached_pool

FOLDER = Path(".cache/peers")
MISSING = -1
MOST_CODES = 500
AMOUNT_WEIGHT = 0.3
GOOD_RULES = 0.75  # as a feature, the label of rules that are less often right harms the peers
RULE_BONUSES = (0, 0.1, 0.2, 0.4, 0.6, 0.8, 1)
TERM_COMPONENTS = 768
INVERSE_PENALTY = 30
BADGE_CANDIDATES = 600  # its gradient embeddings of a whole pool would take gigabytes
BATCH_SIZES = {"random": 125, "margin": 32, "TypiClust": 125, "BADGE": 32}


@dataclass(frozen=True)
class Features:
    """A line for each row, with a block of unit length for each thing that askless is given."""

    pool: np.ndarray
    test: np.ndarray


@lru_cache(maxsize=1)
def features_of(task: Task) -> Features:
    file = FOLDER / f"features-{task.name}-{cache_key(task)}.npy"
    if not file.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        np.save(file, np.hstack(list(blocks_of(task).values()), dtype=np.float32))
    return Features(*np.split(np.load(file), [len(task.pool)]))


def blocks_of(task: Task) -> dict[str, np.ndarray]:
    """By column, for the pool's rows and then the test's. Only the pool shapes a block."""
    rows, in_pool = pl.concat([task.pool, task.test]), len(task.pool)
    texts = rows.select("^text:.*$").columns or ["text"]
    blocks = {name: _text_block(task, normalise(rows[name].fill_null(""))) for name in texts}
    is_good = task.pool["rule"].eq_missing(task.pool["label"]).sum() >= GOOD_RULES * in_pool
    for name in rows.select("^code:.*$", *["rule"] * is_good).columns:
        blocks[name] = _one_hot(rows[name].cast(pl.String), in_pool)
    if rows["amount"].count():
        size = (rows["amount"].sign() * rows["amount"].abs().log1p()).round()
        blocks["amount"] = AMOUNT_WEIGHT * _one_hot(size.cast(pl.String), in_pool)
    return blocks


def cache_key(task: Task) -> str:
    """Changes with the features, the task or the peers' settings."""
    settings = (TERM_COMPONENTS, MOST_CODES, AMOUNT_WEIGHT, INVERSE_PENALTY, RULE_BONUSES)
    settings += (GOOD_RULES, BADGE_CANDIDATES, BATCH_SIZES)
    digest = blake2b(repr((version("scikit-activeml"), settings)).encode(), digest_size=8)
    features = cached_pool(task).features
    for column in (features["views"], features["weights"].explode()):
        digest.update(column.to_numpy().tobytes())
    digest.update(pl.concat([task.pool, task.test]).write_csv().encode())
    return digest.hexdigest()


def classifier_for(task: Task, seed: int) -> SklearnClassifier:
    return SklearnClassifier(
        LogisticRegression(C=INVERSE_PENALTY, max_iter=300),
        classes=[info.id for info in task.classes],
        missing_label=MISSING,
        random_state=seed,
    )


def peer_curve(task: Task, peer: str, seed: int, budgets: tuple[int, ...]) -> pl.DataFrame:
    """Test accuracy at each budget. The rule's labels are free, so the cost is the answers."""
    features, truth = features_of(task), task.pool["label"].to_numpy()
    labels, classifier = np.full(len(truth), MISSING), classifier_for(task, seed)
    chance, points = np.random.RandomState(seed), []
    for size in _batch_sizes(BATCH_SIZES[peer], budgets):
        chosen = _query(peer, features.pool, labels, classifier, size, chance)
        labels[chosen] = truth[chosen]
        classifier.fit(features.pool, labels)
        if (cost := int((labels != MISSING).sum())) in budgets:
            points.append({"cost": cost, "accuracy": _test_accuracy(task, classifier, labels)})
    return pl.DataFrame(points)


def _test_accuracy(task: Task, classifier: SklearnClassifier, labels: np.ndarray) -> float:
    """The rule's label adds a bonus to its class's probability.

    The bonus is the best for the pool's unanswered rows. That takes their true labels, which
    askless never sees, and so errs on the peers' side.
    """

    def right(rows: pl.DataFrame, probabilities: np.ndarray, bonus: float) -> np.ndarray:
        votes = rows["rule"].fill_null(MISSING).to_numpy()[:, np.newaxis] == classifier.classes_
        best = classifier.classes_[(probabilities + bonus * votes).argmax(axis=1)]
        return best == rows["label"].to_numpy()

    in_pool, in_test = map(classifier.predict_proba, vars(features_of(task)).values())
    bonus = max(RULE_BONUSES, key=lambda b: right(task.pool, in_pool, b)[labels == MISSING].mean())
    return float(right(task.test, in_test, bonus).mean())


def _batch_sizes(size: int, budgets: tuple[int, ...]) -> Iterator[int]:
    """A batch ends on each budget."""
    spent = 0
    for budget in budgets:
        while spent < budget:
            yield (step := min(size, budget - spent))
            spent += step


def _query(
    peer: str,
    rows: np.ndarray,
    labels: np.ndarray,
    classifier: SklearnClassifier,
    size: int,
    chance: np.random.RandomState,
) -> np.ndarray:
    settings = {"missing_label": MISSING, "random_state": chance.randint(2**31)}
    if peer == "TypiClust":
        return TypiClust(**settings).query(rows, labels, batch_size=size)
    if peer == "random" or (labels == MISSING).all():
        return RandomSampling(**settings).query(rows, labels, batch_size=size)
    fitted = {"clf": classifier, "fit_clf": False, "batch_size": size}
    if peer == "margin":
        return UncertaintySampling("margin_sampling", **settings).query(rows, labels, **fitted)
    candidates = chance.choice(np.flatnonzero(labels == MISSING), BADGE_CANDIDATES, replace=False)
    return Badge(**settings).query(rows, labels, candidates=candidates, **fitted)


def _terms(features: pl.DataFrame) -> csr_array:
    offsets = np.append(0, features["terms"].list.len().cum_sum())
    weights, buckets = (features[name].explode().to_numpy() for name in ("weights", "terms"))
    return csr_array((weights.astype(np.float32), buckets, offsets), (len(features), BUCKETS))


def _text_block(task: Task, texts: pl.Series) -> np.ndarray:
    """The encoder's views of each text, and the main components of its weighted terms."""
    names = texts.unique().sort()
    table = cached_pool(task).space.encode(pl.select(group=0, negative=False, name=names))
    places = places_of(texts, names).to_numpy()
    terms, own = _terms(table), np.unique(places[: len(task.pool)])
    terms = terms[:, np.flatnonzero(np.bincount(terms[own].indices) > 1)]
    components = TruncatedSVD(TERM_COMPONENTS, n_iter=2, random_state=0).fit(terms[own])
    parts = (table["views"].to_numpy(), components.transform(terms))
    return np.hstack([normalize(part.astype(np.float32)) for part in parts])[places]


def _one_hot(codes: pl.Series, in_pool: int) -> np.ndarray:
    """A column for each of the pool's commonest codes."""
    counts = codes.head(in_pool).drop_nulls().alias("code").value_counts()
    common = counts.sort("count", "code", descending=True)["code"].head(MOST_CODES)
    places = places_of(codes, common).fill_null(len(common)).to_numpy()
    return np.eye(len(common) + 1, len(common), dtype=np.float32)[places]
