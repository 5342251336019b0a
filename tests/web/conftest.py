import re

import polars as pl
import pytest

from askless.synthetic import generate
from harness.browsing import CHROMIUM, HOSTILE, chromium

LOOPBACK = re.compile(r"https?://(127\.0\.0\.1|localhost):")


# Playwright keeps an event loop running, on which the tests of other folders would trip.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH.")
    with chromium() as running:
        yield running


@pytest.fixture
def new_page(browser):
    """Each is another person's browser.

    A script's error, a breach of the content policy or a call to another host fails the test.
    """
    faults, contexts = [], []

    def new_page():
        context = browser.new_context(ignore_https_errors=True)
        contexts.append(context)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "console", lambda m: "Content Security Policy" in m.text and faults.append(m.text)
        )
        context.on("request", lambda r: LOOPBACK.match(r.url) or faults.append(r.url))
        page = context.new_page()
        page.faults = faults
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="session")
def project(system, tmp_path_factory):
    """Finished, with rules that are wrong about a merchant of a hostile name."""
    heavy = pl.int_range(pl.len()) < 40
    truth = generate(300, seed=1).with_columns(
        text=pl.when(heavy).then(pl.lit(HOSTILE)).otherwise("text"),
        amount=pl.col("amount").abs(),
        label=pl.when(heavy).then(pl.lit("Groceries")).otherwise("label"),
        rule=pl.when(heavy).then(pl.lit("Cash")).otherwise("label"),
    )
    project = system.new_project(
        tmp_path_factory.mktemp("web"),
        truth=truth,
        options={"audit": 20},
        rule_systems=[{"name": HOSTILE, "spec": {"kind": "column", "column": "rule"}}],
    )
    annotator = project.annotator()
    project.admin.start()
    project.work(annotator)
    project.settled()
    return project
