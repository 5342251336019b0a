"""scikit-activeml's strategies, with logistic regression on the default method's features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from importlib.metadata import version

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, RandomSampling, TypiClust, UncertaintySampling
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from askless.domain.groups import summarise_groups, with_groups
from askless.learning.default.terms import BUCKETS
from benchmarks.accuracy_tasks import Task, cached_pool

MISSING = -1
TERM_COMPONENTS = 768
INVERSE_PENALTY = 30
BADGE_CANDIDATES = 600  # its gradient embeddings of a whole pool would take gigabytes
BATCH_SIZES = {"random": 125, "margin": 32, "TypiClust": 125, "BADGE": 32}


@dataclass(frozen=True)
class Features:
    """A line for each row: the dense views, and the main components of the weighted terms."""

    pool: np.ndarray
    test: np.ndarray


@lru_cache(maxsize=1)
def features_of(task: Task) -> Features:
    pool = cached_pool(task)
    test = with_groups(task.test.select("text", "amount"))
    tables = (pool.features, pool.space.encode(summarise_groups(test.lazy())))
    terms = [_terms(table) for table in tables]
    shared = np.flatnonzero(np.bincount(terms[0].indices) > 1)
    components = TruncatedSVD(TERM_COMPONENTS, n_iter=2, random_state=0).fit(terms[0][:, shared])
    matrices = []
    for rows, table, sparse in zip((pool.items.collect(), test), tables, terms, strict=True):
        parts = (table["views"].to_numpy(), components.transform(sparse[:, shared]))
        dense = np.hstack([normalize(part.astype(np.float32)) for part in parts])
        matrices.append(dense[rows["group"].replace_strict(table["group"], np.arange(len(table)))])
    return Features(*matrices)


def cache_key(task: Task) -> str:
    """Changes with the features, the task or the peers' settings."""
    settings = (TERM_COMPONENTS, INVERSE_PENALTY, BADGE_CANDIDATES, BATCH_SIZES)
    digest = blake2b(repr((version("scikit-activeml"), settings)).encode(), digest_size=8)
    features = cached_pool(task).features
    for column in (features["views"], features["weights"].explode(), task.pool["label"]):
        digest.update(column.to_numpy().tobytes())
    digest.update(task.test.select("text", "label").write_csv().encode())
    return digest.hexdigest()


def classifier_for(task: Task, seed: int) -> SklearnClassifier:
    return SklearnClassifier(
        LogisticRegression(C=INVERSE_PENALTY, max_iter=300),
        classes=[info.id for info in task.classes],
        missing_label=MISSING,
        random_state=seed,
    )


def peer_curve(task: Task, peer: str, seed: int, budgets: tuple[int, ...]) -> pl.DataFrame:
    """Test accuracy after each batch. Peers ask people only, so the cost is the answers."""
    features, truth = features_of(task), task.pool["label"].to_numpy()
    labels, classifier = np.full(len(truth), MISSING), classifier_for(task, seed)
    chance, points = np.random.RandomState(seed), []
    for size in _batch_sizes(BATCH_SIZES[peer], budgets):
        chosen = _query(peer, features.pool, labels, classifier, size, chance)
        labels[chosen] = truth[chosen]
        classifier.fit(features.pool, labels)
        right = classifier.predict(features.test) == task.test["label"].to_numpy()
        points.append({"cost": float((labels != MISSING).sum()), "accuracy": right.mean()})
    return pl.DataFrame(points)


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
