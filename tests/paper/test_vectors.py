import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from askless.domain.project_settings import LearningOptions, PaperOptions
from askless.errors import InvalidInputError
from askless.learning.paper import build_space, load_space
from askless.learning.paper.base_vectors import read_base
from askless.learning.paper.vectors import LENGTH, train_fasttext

FOOD = ["bakery", "grocer", "butcher", "dairy"]
CARS = ["petrol", "diesel", "garage", "tyres"]
# The bank's own text never shows which of these words belong together.
BANK = pl.LazyFrame({"text": [f"{word.upper()} 12 card payment" for word in FOOD + CARS] * 100})


def space_for(items=BANK, seed=0, **settings):
    options = LearningOptions(method="paper", seed=seed, paper=PaperOptions(**settings))
    return build_space(items, [], options)


def separation(space):
    """The least similarity within a topic, less the greatest between the topics."""
    food, cars = (space.of(pl.Series(words)) / LENGTH for words in (FOOD, CARS))
    return min((food @ food.T).min(), (cars @ cars.T).min()) - (food @ cars.T).max()


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    """A small general model, trained on other text, in both of fastText's formats."""
    chance = np.random.default_rng(0)
    lines = [" ".join(chance.choice(topic, 12)) for topic in (FOOD, CARS) for _ in range(300)]
    model = train_fasttext(pl.Series(lines), seed=0)
    folder = tmp_path_factory.mktemp("base")
    model.save_model(str(folder / "general.bin"))
    rows = [" ".join([word.title(), *map(str, model[word])]) for word in model.words]
    (folder / "general.vec").write_text("\n".join([f"{len(rows)} 300", *rows]) + "\n")
    return folder


@pytest.fixture(scope="module")
def own():
    return space_for()


@pytest.mark.parametrize("name", ["general.bin", "general.vec"])
def test_training_goes_on_from_the_base(bases, own, name):
    space = space_for(base_vectors=str(bases / name))
    assert separation(own) < 0.01
    assert separation(space) > 0.1
    base = read_base(bases / name, {"bakery"})["bakery"]
    kept = space.of(pl.Series(["bakery"]))[0] @ base / np.linalg.norm(base) / LENGTH
    assert 0.8 < kept < 0.999


def test_vectors_depend_on_the_seed_and_not_on_the_order_of_rows(own):
    assert np.array_equal(space_for(BANK.reverse()).vectors, own.vectors)
    assert not np.array_equal(space_for(seed=1).vectors, own.vectors)


def test_a_saved_space_is_the_same_and_starts_new_words_at_zero(own, tmp_path):
    own.save(tmp_path)
    words = pl.Series(["unheard", "petrol"])
    vectors = load_space(tmp_path).of(words)
    assert np.array_equal(vectors, own.of(words))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([0, LENGTH])


def test_a_base_sets_the_dimensions_and_may_come_from_windows(tmp_path):
    path = tmp_path / "small.VEC"
    path.write_bytes(b"\xef\xbb\xbf2 3\r\nBakery 1 0 0 \r\nbakery 0 1 0 \r\n")
    assert read_base(path, {"bakery"})["bakery"].tolist() == [1, 0, 0]
    assert space_for(base_vectors=str(path)).vectors.shape == (10, 3)


@pytest.mark.parametrize("texts", [["4711", ""], ["rent"]])
def test_hardly_any_text_is_no_fault(texts):
    space = space_for(pl.LazyFrame({"text": texts}))
    assert space.vectors.shape == (texts.count("rent"), 300)
    assert np.isfinite(space.vectors).all()


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("absent.vec", None, "cannot be read: No such file"),
        ("general.vec.gz", b"", "unpack it"),
        ("empty.bin", b"", "not a fastText model"),
        ("text.bin", b"1 2\nbakery 1 2\n" * 20, "not a fastText model"),
        ("glove.vec", b"bakery 1 2\n", "must begin with the number of words"),
        ("short.vec", b"3 2\nbakery 1 2\n", "cut short: 1 of 3"),
        ("ragged.vec", b"2 2\nbakery 1 2\npetrol 1\n", "2 numbers on line 3"),
        ("negative.vec", b"1 -1\nbakery 1 2\n", "must begin with the number of words"),
        ("nan.vec", b"1 2\nbakery 1 nan\n", "not finite"),
        ("foreign.vec", b"1 2\nboulangerie 1 2\n", "share no word"),
    ],
)
def test_a_bad_base_is_refused_with_its_cause(tmp_path, name, content, problem):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInputError, match=problem):
        space_for(base_vectors=str(tmp_path / name))


@pytest.mark.parametrize("size", [100, 100_000])
def test_half_a_download_is_refused(bases, tmp_path, size):
    (tmp_path / "half.bin").write_bytes((bases / "general.bin").read_bytes()[:size])
    with pytest.raises(InvalidInputError, match="cut short"):
        read_base(tmp_path / "half.bin", {"bakery"})


def test_a_base_is_not_silently_ignored():
    with pytest.raises(ValidationError, match="without transfer"):
        PaperOptions(transfer=False, base_vectors="general.bin")
