"""Release 0.1.0 kept its disclosures in the leases."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from askless.runtime.settings import Settings
from askless_store.database import DATABASE_FILE, Database


def test_each_lease_is_a_disclosure_under_the_same_id(tmp_path):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")

    def rows(request, table):
        with closing(sqlite3.connect(tmp_path / "data" / DATABASE_FILE)) as db:
            columns = f"id, created_at, {request}, worker, item, masked, fields"
            return db.execute(f"SELECT {columns} FROM {table} ORDER BY id").fetchall()

    before = rows("token", "leases")
    database = Database(Settings(data=tmp_path / "data"))
    database.migrate()
    database.engine.dispose()
    assert rows("request", "disclosures") == before != []
