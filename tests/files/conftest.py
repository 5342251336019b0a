import pytest

from askless.files import delimited, records, sources, workbooks
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions
from tests.files.project import Project


@pytest.fixture
def save(tmp_path):
    """Save text or bytes under a name, and give back the path."""

    def write(content, name="export.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    return lambda content, **options: read_transactions(save(content), ReadOptions(**options))


@pytest.fixture
def rows(read):
    """The text, amount and date of each item, with the date as text."""

    def rows(content, **options):
        items = read(content, **options).items
        return list(zip(items["text"], items["amount"], items["date"].cast(str), strict=True))

    return rows


@pytest.fixture
def tiny_batches(monkeypatch):
    """Small files then cross every boundary that large ones do."""
    monkeypatch.setattr(sources, "FIRST_CHUNK_BYTES", 2_000)
    monkeypatch.setattr(sources, "CHUNK_BYTES", 1_001)
    for module in (delimited, records, workbooks):
        monkeypatch.setattr(module, "BATCH_CELLS", 400)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
