"""A user's file as bytes and as text: unpacked, decoded and kept within the limits."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from askless.errors import InvalidInputError, TooLargeError
from askless.files import limits

ENCODINGS = ["utf_16", "cp1252"]
FIRST_CHUNK_BYTES = limits.MIB // 4  # Small, since the top of a file is read more than once.
CHUNK_BYTES = 8 * limits.MIB
SAMPLE_BYTES = 65_536
_GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)
_ASCII = set(map(chr, range(128)))
_ACCENTED = re.compile(r"(?<![A-Za-z])[A-Za-z]*[^\x00-\x7f](?:[A-Za-z]|[^\x00-\x7f])*")
_STRAYS = "askless-strays"  # Reads a byte that is not UTF-8 as Windows-1252.


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAYS, _as_cp1252)


def quoted(value: object) -> str:
    """A cell or a name, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


class Source:
    """`name` is what the user calls the file. It can be read any number of times."""

    def __init__(self, path: Path, name: str | None = None, encoding: str | None = None) -> None:
        self.path = path
        self.name = name or path.name
        self.encoding: str | None = None  # Stays None for as long as the text is plain ASCII.
        self._guessed = not encoding
        self._strays = False
        if encoding:
            self.use_encoding(encoding)
        if not path.is_file():
            raise self.error("this is not a file" if path.exists() else "there is no such file")
        try:
            with path.open("rb") as file:
                start = file.read(limits.FREELY_PACKED_BYTES // limits.PACKING_RATIO)
        except OSError as error:
            raise self.error(f"it cannot be opened ({error.strerror})") from None
        self.size = path.stat().st_size
        if self.size > limits.FILE_BYTES:
            raise self.too_large(f"it is larger than {limits.size(limits.FILE_BYTES)}; split it")
        self.packed = start.startswith(b"\x1f\x8b")
        if self.packed:  # A bomb shows at its start, and is refused before any row is parsed.
            with suppress(*_GZIP_ERRORS), gzip.open(io.BytesIO(start)) as stream:
                unpacked = stream.seek(limits.FREELY_PACKED_BYTES + 1)
                self.check_unpacked(unpacked, len(start), limits.UNPACKED_BYTES)

    def use_encoding(self, encoding: str) -> None:
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise self.error(f"{quoted(encoding)} is not a known encoding") from None
        self.encoding = encoding

    def error(self, cause: str, line: int | None = None) -> InvalidInputError:
        return InvalidInputError(self._message(cause, line))

    def too_large(self, cause: str, line: int | None = None) -> InvalidInputError:
        return TooLargeError(self._message(cause, line))

    def row_too_long(self, line: int) -> InvalidInputError:
        return self.too_large(f"the row is longer than {limits.size(limits.ROW_BYTES)}", line)

    def check_width(self, columns: int) -> None:
        if columns > limits.COLUMNS:
            raise self.too_large(f"it has more than {limits.COLUMNS:,} columns")

    def check_height(self, rows: int) -> None:
        if rows > limits.ROWS:
            raise self.too_large(f"it has more than {limits.ROWS:,} rows; split it")

    def check_unpacked(self, unpacked: int, packed: int, limit: int) -> None:
        if unpacked > limit:
            raise self.too_large(f"it unpacks to more than {limits.size(limit)}; split it")
        if unpacked > max(limits.FREELY_PACKED_BYTES, packed * limits.PACKING_RATIO):
            raise self.too_large(f"it unpacks to over {limits.PACKING_RATIO} times its size")

    def chunks(self) -> Iterator[bytes]:
        """The unpacked bytes."""
        with self.path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if self.packed else file
            wanted, total = FIRST_CHUNK_BYTES, 0
            try:
                while chunk := stream.read(wanted) + stream.readline(SAMPLE_BYTES):
                    wanted, total = CHUNK_BYTES, total + len(chunk)
                    self.check_unpacked(total, file.tell(), limits.UNPACKED_BYTES)
                    yield chunk
            except _GZIP_ERRORS:
                raise self.error("the gzip file is damaged or cut off") from None

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Whole lines in UTF-8, each ended by one line feed, and the number of the first."""
        line, rest = 1, b""
        for chunk in self.utf8():
            block = rest + chunk
            if line == 1:
                block = block.removeprefix(codecs.BOM_UTF8)
            # A carriage return at the very end may be the first half of a line end.
            end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
            block, rest = _with_line_feeds(block[:end]), block[end:]
            if block:
                yield line, block
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            if len(rest) > limits.ROW_BYTES:
                raise self.row_too_long(line)
        if rest := rest.rstrip(b"\x1a"):  # Mainframes still end files with Ctrl-Z.
            yield line, rest.removesuffix(b"\r") + b"\n"

    def utf8(self) -> Iterator[bytes]:
        """The text in UTF-8, in chunks that may end anywhere in a line."""
        decoder = None
        try:
            for chunk in self.chunks():
                if self.encoding is None and not chunk.isascii():
                    self.encoding = self._encoding_of(chunk)
                if self.encoding is None:
                    yield chunk
                    continue
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                yield self._recoded(decoder, chunk)
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError:
            cause = f"not all of it is {self.encoding} text; name its encoding with --encoding"
            if self.encoding == "utf-8":
                cause += " (utf-8 then takes the stray bytes for Windows-1252)"
            raise self.error(cause) from None

    def _recoded(self, decoder: codecs.IncrementalDecoder, chunk: bytes) -> bytes:
        if self._guessed and self.encoding == "utf-8":
            decoder.decode(chunk)
            return chunk
        try:
            return decoder.decode(chunk).encode()
        except UnicodeDecodeError:
            if self.encoding != "utf-8":
                raise
            self._strays, decoder.errors = True, _STRAYS
            return decoder.decode(chunk).encode()

    def notes(self) -> list[str]:
        """No detector tells one code page from another in a short file, so a person must look."""
        if self._strays:
            return ["Bytes that are not UTF-8 were read as Windows-1252; see --encoding."]
        if self.encoding is None or self.encoding.startswith("utf"):
            return []
        for first, block in self.blocks():
            if not block.isascii():
                lines = block.decode().split("\n")
                best = max(lines, key=lambda line: 0 if line.isascii() else len(set(line) - _ASCII))
                shown = quoted(" ".join(_ACCENTED.findall(best)))
                return [
                    f"Read as {self.encoding}, line {first + lines.index(best)} has {shown}; "
                    "if those letters are wrong, name the encoding with --encoding."
                ]
        return []

    def _encoding_of(self, chunk: bytes) -> str:
        if _mostly_utf8(chunk):  # The library would rather take it for a code page.
            return "utf-8"
        halved = len(chunk) % 2 and chunk.endswith(b"\n")  # A line feed in UTF-16 has two bytes.
        best = from_bytes(chunk[:-1] if halved else chunk, cp_isolation=ENCODINGS).best()
        if best is None:
            raise self.error(
                "it is not plainly text in UTF-8, UTF-16 or Windows-1252; "
                "name its encoding with --encoding"
            )
        return codecs.lookup(best.encoding).name

    def _message(self, cause: str, line: int | None) -> str:
        return f"{self.name}{f', line {line}' if line else ''}: {cause}."


def _mostly_utf8(chunk: bytes) -> bool:
    """Whether it has no more stray bytes than characters of UTF-8 beyond ASCII."""
    text = chunk.decode(errors="ignore")
    strays, letters = (
        len(chunk) - len(text.encode()),
        len(text) - len(text.encode("ascii", "ignore")),
    )
    return not strays or (strays <= letters and b"\0" not in chunk)  # UTF-16 has zero bytes.


def _with_line_feeds(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
