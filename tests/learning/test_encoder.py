"""The encoder setting, on a tiny model made here, so that nothing is downloaded."""

import shutil
import string
import subprocess
import sys

import numpy as np
import pytest
import torch

from askless.errors import InvalidInputError, UnavailableError
from askless.learning.bundle import load_bundle, save_bundle
from askless.learning.default import encoder
from askless.runtime import model_hub
from harness.model_hub import ModelHub
from tests.learning.world import World, transactions


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    letters = list(string.ascii_lowercase)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(tokens), num_attention_heads=2, **sizes)).save_pretrained(
        folder
    )
    return folder


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    with ModelHub(tiny) as server:
        settings = {
            "ENDPOINT": server.origin,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.origin
            + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        yield server
    forget_encoders()


def forget_encoders():
    encoder._locate.cache_clear()
    encoder._load.cache_clear()


@pytest.mark.parametrize(
    ("mode", "kind", "cause"),
    [
        ("503", UnavailableError, "HTTP 503"),
        ("drip", UnavailableError, "had not ended"),
        ("404", InvalidInputError, "HTTP 404"),
    ],
)
def test_only_a_model_that_does_not_exist_is_bad_input(hub, monkeypatch, mode, kind, cause):
    hub.mode = mode
    monkeypatch.setattr(model_hub, "DEADLINE_SECONDS", 0.3 if mode == "drip" else 60)
    with pytest.raises(kind, match=cause):
        encoder.load_encoder("bank/tiny")


def test_a_saved_encoder_needs_the_hub_no_more_and_is_in_memory_once(hub, tmp_path):
    pinned = encoder.resolve("bank/tiny", [], small_pool=True)
    assert pinned == f"bank/tiny@{hub.commit}"
    before = encoder.load_encoder(pinned).embed(["rewe"])
    for project in "ab":
        encoder.load_encoder(pinned).save(tmp_path / project)
    forget_encoders()
    shutil.rmtree(tmp_path / "cache")
    hub.requests.clear()
    one, other = (encoder.load_encoder(str(tmp_path / project)) for project in "ab")
    assert one is other and not hub.requests
    assert np.allclose(one.embed(["rewe"]), before, atol=1e-3)


def test_a_name_that_the_first_release_stored_gets_the_pinned_revision(hub):
    hub.commit = encoder._REVISIONS[encoder.ENGLISH]
    encoder.load_encoder(encoder.ENGLISH)
    assert hub.requests and all(hub.commit in request.path for request in hub.requests)


def test_a_texts_vectors_are_the_librarys_in_any_company(tiny):
    from sentence_transformers import SentenceTransformer

    texts = ["rewe", "", "a much longer text than the others", "aldi", "x" * 90 + " y" * 10]
    vectors = encoder.load_encoder(str(tiny)).embed(texts)
    plain = SentenceTransformer(str(tiny)).encode(texts, normalize_embeddings=True)
    assert np.allclose(vectors[:, 0], plain, atol=0.01)
    assert np.allclose(encoder.load_encoder(str(tiny)).embed(texts[3:4]), vectors[3], atol=1e-3)
    assert not np.allclose(vectors[0, 1], vectors[3, 1], atol=0.01)


def test_a_model_folder_holds_its_encoder(tiny, tmp_path):
    own = shutil.copytree(tiny, tmp_path / "encoder")
    world = World(encoder=str(own))
    model = world.run(32).model
    save_bundle(tmp_path / "model", "default", world.pool.space, model)
    shutil.rmtree(own)
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    rows = transactions(50, seed=5, merchants=None).select("text", "amount")
    assert np.allclose(load_bundle(moved).predict(rows), model.predict(rows), atol=1e-3)
    assert not [path for path in moved.rglob("*") if path.suffix in (".bin", ".pt", ".pkl")]


def test_an_encoder_that_cannot_be_loaded_names_the_choices(tmp_path):
    with pytest.raises(InvalidInputError, match=r"could not be loaded.*name.*folder.*`none`"):
        World(encoder=str(tmp_path))


@pytest.mark.parametrize(
    ("known", "text", "small_pool", "chosen"),
    [
        (0.2, "miete für die wohnung im zweiten stock", True, encoder.MULTILINGUAL),
        (0.6, "the home depot", True, encoder.ENGLISH),
        (0.9, "why was my card payment declined today", True, encoder.ENGLISH_PROSE),
        (0.9, "why was my card payment declined today", False, encoder.ENGLISH),
    ],
)
def test_auto_follows_the_text(monkeypatch, known, text, small_pool, chosen):
    monkeypatch.setattr(encoder, "_known_share", lambda names: known)
    assert encoder.resolve("auto", [text], small_pool=small_pool).startswith(f"{chosen}@")


def test_no_encoder_imports_no_transformers():
    code = (
        "import sys; from tests.learning.world import World; World().run(5); "
        "sys.exit('transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
