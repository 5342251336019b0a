import pytest

from askless.synthetic import generate


@pytest.fixture(autouse=True)
def no_encoder(monkeypatch):
    monkeypatch.setenv("ASKLESS_ENCODER", "none")


@pytest.fixture(scope="session")
def bank():
    """Made-up transactions with their true `label`, and a `rule` column."""
    return generate(500, seed=3, merchants=200)
