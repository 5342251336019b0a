from dataclasses import replace
from itertools import count

import polars as pl

from askless.domain.accounts import ErasedAccounts
from askless.domain.classes import ClassInfo, ClassNames
from askless.files.importing import stage_import
from askless.files.options import ReadOptions
from askless.files.rereading import reread
from askless.files.sources import Source

COFFEE, BUS, FEE = "Coffee,-3.00,2024-01-02", "Bus,-2.00,2024-01-03", "Fee,-5.00,2024-01-04"
BARE, WITH_IDS = "text,amount,date", "id,text,amount,date"

CLASSES = ClassNames.of(
    [ClassInfo(1, "Cafés", parent="Food"), ClassInfo(2, "Transport"), ClassInfo(3, "+Fees")]
)

_FOLDERS = count()


def export(*rows, header="account,text,amount,date"):
    return "\n".join([header, *rows, ""])


class Project:
    """Keeps imports as the store does."""

    def __init__(self, root):
        self.root = root
        self.earlier = []
        self.next_item = 1
        self.erased = ErasedAccounts()

    def add(self, content, **options):
        self.folder = self.root / str(next(_FOLDERS))
        upload = self.root / "upload"
        upload.write_bytes(content.encode() if isinstance(content, str) else content)
        new = stage_import(
            upload,
            ReadOptions(**options),
            name="mine.csv",
            earlier=self.earlier,
            first_item=self.next_item,
            folder=self.folder,
            erased=self.erased,
            classes=CLASSES,
        )
        read = new.summary
        assert read.taken == read.added + read.known + read.changed_total + read.erased
        self.earlier += [new.stored] if new.stored else []
        self.next_item += read.added
        return read

    def reread(self, place, **options):
        (scratch := self.root / str(next(_FOLDERS))).mkdir()
        source = Source(self.root / "upload", "mine.csv")
        old = self.earlier[place]
        self.earlier[place], summary = reread(old, ReadOptions(**options), source, scratch)
        return summary

    def as_first_release(self):
        """Release 0.1.0 wrote the same row files, and nothing else."""
        self.earlier = [replace(old, layout=None, known=old.known.clear()) for old in self.earlier]

    def items(self):
        return pl.concat(old.items for old in self.earlier).collect()
