import gc
import os

import pytest

from askless.tuning import tune_libraries
from harness.embedded import Embedded
from harness.servers import S3, Postgres, Redis, running, use_s3

tune_libraries()


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    """One `askless up` for every test that does not stop it or change its settings."""
    with Embedded(tmp_path_factory.mktemp("system") / "data", log_level="INFO") as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server():
    with running(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with running(Redis()) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with running(S3()) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    url = postgres_server.new_database()
    yield url
    postgres_server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis."""
    redis_server.client().flushall()
    return redis_server.url


@pytest.fixture
def s3(s3_server, monkeypatch):
    return use_s3(s3_server, monkeypatch)


def pytest_collection_finish():
    gc.freeze()  # Otherwise every collection, and pytest's several at its end, walks all modules.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need, so a skip there means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("optional"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[-1]}"
    return report
