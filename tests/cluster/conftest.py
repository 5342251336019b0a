from contextlib import ExitStack

import pytest

from tests.store.conftest import open_store


@pytest.fixture
def new_store(tmp_path_factory):
    """Opens stores whose jobs, played by the test, each leave a file with its folder's name."""

    def opened(**settings):
        bench = stores.enter_context(open_store(data=tmp_path_factory.mktemp("store"), **settings))
        claim = bench.claim

        def claim_and_write(kind):
            claimed = claim(kind)
            folder = next(job.folder for job in bench.jobs() if job.token == claimed.id)
            with bench.database.storage.write(folder) as out:
                (out / "0").mkdir()
                (out / "0" / "file").write_text(folder)
            return claimed

        bench.claim = claim_and_write
        return bench

    with ExitStack() as stores:
        yield opened
