from contextlib import ExitStack

import pytest

from askless.v1 import store_pb2 as pb
from tests.store.conftest import open_store


@pytest.fixture
def new_store(tmp_path_factory):
    """Opens stores whose jobs, played by the test, each leave a file with its folder's name."""

    def opened(**settings):
        bench = stores.enter_context(open_store(data=tmp_path_factory.mktemp("store"), **settings))
        claim = bench.claim

        def claim_and_write(kind):
            claimed = claim(kind)
            folder = bench.stub.GetJob(pb.JobRef(id=claimed.id)).folder
            with bench.database.storage.write(folder) as out:
                (out / "0").mkdir()
                (out / "0" / "file").write_text(folder)
            return claimed

        bench.claim = claim_and_write
        return bench

    with ExitStack() as stores:
        yield opened
