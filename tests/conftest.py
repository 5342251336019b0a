import os

import pytest

from tests.embedded import Embedded

pytest_plugins = ["tests.servers"]


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    """One `askless up` for every test that does not stop it or change its settings."""
    with Embedded(tmp_path_factory.mktemp("system") / "data", log_level="INFO") as running:
        yield running


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need, so a skip there means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("optional"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[-1]}"
    return report
