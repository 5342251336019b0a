import pytest

from harness.browsing import CHROMIUM, chromium


# Playwright keeps an event loop running, on which the tests of other modules would trip.
@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH.")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A script's error, a breach of the content policy or a call to another host fails the test."""
    context = browser.new_context()
    context.set_default_timeout(60_000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
    context.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    page = context.new_page()
    page.faults = faults
    yield page
    context.close()
    assert not faults
