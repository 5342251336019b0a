"""Limits on what is read, all well above anything that a bank would bring."""

MIB = 2**20
GIB = 2**30

FILE_BYTES = 16 * GIB
UNPACKED_BYTES = 32 * GIB
PACKING_RATIO = 200  # Real exports pack 5 to 30 times smaller.
FREELY_PACKED_BYTES = 128 * MIB  # Up to here, any ratio will do.
ROWS = 200_000_000
ROW_BYTES = MIB
COLUMNS = 1_000
XML_DEPTH = 64
XML_ENTRY_BYTES = 256 * MIB  # A batch booking of 100,000 payments takes about half of it.
WORKBOOK_BYTES = 2 * GIB
SHEET_CELLS = 40_000_000
LIST_ROWS = 1_000_000  # Class lists, keyword tables and other tables that are read whole.


def size(count: int) -> str:
    return f"{count // GIB} GiB" if count >= GIB else f"{count // MIB} MiB"
