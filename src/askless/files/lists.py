"""Class lists, keyword tables and other small spreadsheets."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from askless.domain.classes import ClassInfo, class_key, with_parents
from askless.files import limits
from askless.files.delimited import NO_SEPARATOR, unquoted_lines
from askless.files.formats import detect_format, open_table
from askless.files.headers import Expected
from askless.files.sources import Source, quoted
from askless.files.tables import Row, Table, as_text
from askless.files.texts import tidy, trimmed
from askless.files.vocabulary import YES, named, words
from askless.files.writing import restored

_CLASS = words(
    "class, label, category, klasse, kategorie, class name, category name, label name, classes,"
    "labels, categories, klassen, kategorien"
)
_CLASS_NAME = words("name, bezeichnung") + _CLASS
_PARENT = words(
    "parent, parent class, parent category, parent name, parent label, parent id, main category,"
    "top category, supercategory, level 1, oberkategorie, hauptkategorie, oberklasse"
)
_CHILD = words("subcategory, subclass, sublabel, child, level 2, unterkategorie, unterklasse")
_DESCRIPTION = words("description, beschreibung, definition, meaning, erklärung, notes, details")
_KEYWORD = words(
    "keyword, keywords, pattern, stichwort, schlagwort, schlüsselwort, suchbegriff, suchwort,"
    "suchtext, muster, search term, term, phrase, contains, enthält, merchant, händler, text"
)
_REGEX = words("regex, regexp, regular expression, regulärer ausdruck, is regex")
_NO_CLASS = re.compile(r"[,;]*|```\w*")  # Bare separators, or the fence of a pasted list.
_NO = ("false", "no", "nein", "0", "")
_OTHER = words("id, task, task id, worker, answer, antwort, aufgabe, amount, date")


@dataclass(frozen=True)
class Keyword:
    pattern: str
    label: str
    line: int
    regex: bool = False


def read_table(path: Path, *, name: str | None = None) -> pl.DataFrame:
    """Any table with a header, as trimmed text; an empty cell is null."""
    table = open_table(Source(path, name), Expected(_CLASS + _KEYWORD + _OTHER))
    cells, _ = _whole(table)
    return pl.DataFrame([restored(trimmed(column)) for column in cells])


def read_classes(path: Path, *, name: str | None = None) -> list[ClassInfo]:
    """One class a line, or a table with names, descriptions and parents."""
    source = Source(path, name)
    rows = _class_rows(source)
    classes = with_parents([info for _, info in rows])
    lines: dict[str, int] = {}
    for (line, _), info in zip(rows, classes, strict=True):
        for said in (info.name, info.path):
            if (first := lines.setdefault(class_key(said), line)) != line:
                raise source.error(f"the class {quoted(said)} is already on line {first}", line)
    if len(classes) < 2:
        raise source.error(f"at least two classes are needed, and it names {len(classes)}")
    return classes


def _class_rows(source: Source) -> list[tuple[int, ClassInfo]]:
    """Each class as it is written, and its line."""
    table, names, descriptions, parents = _class_table(source)
    rows = _rows(table, names, descriptions, parents, _find(table, ("id", "code")))
    # A table that comes from a database refers to a parent by its id.
    by_id = {own_id: name for _, (name, _, _, own_id) in rows if own_id}
    if not all(parent in by_id for _, (_, _, parent, _) in rows if parent):
        by_id = {}
    found: list[tuple[int, ClassInfo]] = []
    for line, (name, description, parent, _) in rows:
        if not name and names == _find(table, _CHILD):  # a category that is not divided
            name, parent = parent, ""
        if not (description or parent) and _NO_CLASS.fullmatch(name):
            continue
        if not name:
            raise source.error("the class has no name", line)
        above = None if parents is None else by_id.get(parent, parent)
        found.append((line, ClassInfo(len(found) + 1, name, description, above)))
    return found


def _class_table(source: Source) -> tuple[Table, int, int | None, int | None]:
    """The table, and its columns of names, descriptions and parents."""
    expected = Expected(_CLASS_NAME + _DESCRIPTION + _PARENT + _CHILD, assume_header=False)
    separator = _class_separator(source, expected)
    table = open_table(source, expected, separator=separator)
    names, descriptions, parents, children = (
        _find(table, usual) for usual in (_CLASS_NAME, _DESCRIPTION, _PARENT, _CHILD)
    )
    if children is not None and (names, parents) != (None, None):
        names, parents = children, names if parents is None else parents
    if names is not None and parents is not None:
        return table, names, descriptions, parents
    header = table.header
    if header and parents is not None and len(table.columns) > 1:
        raise source.error("it is unclear which column names the classes; head it 'name'")
    # Where one word is all the evidence, only the first line can be a header: Labels may be a
    # class, and so may Description.
    if header and (names is None or (header.above and descriptions is None)):
        table = open_table(source, replace(expected, line=0), separator=separator)
        names = None
    if names is None and len(table.columns) > 2:
        raise source.error("it is unclear which column names the classes; head it 'name'")
    if names is None or (descriptions is None and len(table.columns) == 2 and names == 0):
        descriptions = 1
    return table, names or 0, descriptions, None


def read_keyword_table(path: Path, *, name: str | None = None) -> list[Keyword]:
    """Keywords and their classes, in the file's order; without a header, the keyword is first.

    A column named regex holds regular expressions, or says yes or no of the keyword beside it.
    """
    source = Source(path, name)
    table = open_table(source, Expected(_CLASS + _KEYWORD + _REGEX, assume_header=False))
    keywords, regexes, labels = (_find(table, names) for names in (_KEYWORD, _REGEX, _CLASS))
    if len(table.columns) == 2:
        pattern = regexes if keywords is None else keywords
        if pattern is None:
            keywords = pattern = 1 if labels == 0 else 0
        labels = 1 - pattern
    if labels is None or (keywords is None and regexes is None):
        raise source.error("a keyword table needs two columns, or the headers keyword and class")

    found = []
    for line, (keyword, regex, label) in _rows(table, keywords, regexes, labels):
        patterns = [(keyword, False), (regex, True)]
        if keywords is not None and regex.lower() in YES + _NO:
            patterns = [(keyword, regex.lower() in YES)]
        patterns = [(text, is_regex) for text, is_regex in patterns if text]
        if not patterns or not label:
            raise source.error(f"the row has no {'class' if patterns else 'keyword'}", line)
        found += [Keyword(text, label, line, is_regex) for text, is_regex in patterns]
    if not found:
        raise source.error("it holds no keywords")
    return found


def _class_separator(source: Source, expected: Expected) -> str | None:
    """A name may hold commas, so it takes a header, or tabs or semicolons, to make a table."""
    if detect_format(source) != "csv":
        return None
    _, block = next(source.blocks(), (1, b""))
    lines = unquoted_lines(block.decode())
    rows = [re.split(r"[,;\t|]", line) for line in lines[:10]]
    scores = [expected.score(cells) if len(cells) > 1 else 0 for cells in rows]
    plain = source.name.lower().endswith(".txt")
    if scores and (max(scores) > 1 or (scores[0] and not plain)):
        return None
    for separator in "\t;":
        if lines and all(separator in line for line in lines):
            return separator
    if lines and all("," in line for line in lines):
        if all(line.endswith(",") for line in lines):
            return ","
        if not plain:
            raise source.error(
                "what follows the commas may be descriptions or part of the names; "
                "add the header name,description, or else the header name"
            )
    return NO_SEPARATOR


def _find(table: Table, names: tuple[str, ...]) -> int | None:
    return next(map(table.columns.index, named(table.columns, names)), None)


def _rows(table: Table, *columns: int | None) -> list[Row]:
    """The tidy cells of these columns; a column that is not there is empty."""
    cells, lines = _whole(table)
    wanted = [
        restored(tidy(cells.to_series(n))).fill_null("")
        if n is not None and n < cells.width
        else [""] * cells.height
        for n in columns
    ]
    return [Row(line, row) for line, *row in zip(lines, *wanted, strict=True)]


def _whole(table: Table) -> tuple[pl.DataFrame, list[int]]:
    parts, lines = [table.head.clear()], []
    for batch in table.batches():
        table.check_overflow(batch)
        parts.append(pl.DataFrame([as_text(column) for column in batch.cells]))
        lines += batch.lines.to_list()
        if len(lines) > limits.LIST_ROWS:
            raise table.source.too_large(f"it has more than {limits.LIST_ROWS:,} rows")
    return pl.concat(parts), lines
