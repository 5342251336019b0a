import csv
import gzip
import io
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from askless.errors import InvalidInputError, TooLargeError
from askless.files import limits
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions

SEEDED = settings(
    max_examples=80,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
CLEAN = "date,text,amount\n2024-01-13,Café,-4.50\n2024-01-14,Bus,-2.00\n"
ROWS = [("Café", -4.5, "2024-01-13"), ("Bus", -2.0, "2024-01-14")]

TEXTS = st.text(alphabet="abcXYZäß€ 0123456789,;|\"'=-#\n", max_size=12).map(lambda t: f"S{t}p")
TRANSACTIONS = st.lists(
    st.tuples(TEXTS, st.integers(-(10**9), 10**9), st.dates(date(1990, 1, 1), date(2060, 1, 1))),
    max_size=8,
).map(lambda drawn: [*drawn, ("Settles the order", 1499, date(2024, 1, 25))])
SIGNS = ["-{}", "{}-", "({})", "-{} €"]
MARKS = [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]


@SEEDED
@given(
    transactions=TRANSACTIONS,
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    marks=st.sampled_from(MARKS),
    negative=st.sampled_from(SIGNS),
    dates=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"]),
    header=st.sampled_from([["text", "amount", "date"], [" VERWENDUNGSZWECK", "Betrag ", "Datum"]]),
    order=st.permutations(range(3)),
    extras=st.sets(st.sampled_from(["title", "gaps", "total", "trailing", "gzip"])),
)
def test_any_dialect_reads_back(
    rows,
    transactions,
    separator,
    line_end,
    quoting,
    encoding,
    marks,
    negative,
    dates,
    header,
    order,
    extras,
):
    def money(cents):
        figure = f"{abs(cents) / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
        return negative.format(figure) if cents < 0 else figure

    table = [header, *([text, money(c), day.strftime(dates)] for text, c, day in transactions)]
    if "total" in extras:
        table.append(["Summe", money(sum(cents for _, cents, _ in transactions)), ""])
    file = io.StringIO(newline="")
    writer = csv.writer(file, delimiter=separator, lineterminator="\n", quoting=quoting)
    if "title" in extras:
        writer.writerows([["Umsätze, März"], ["Kontostand", money(123456)], []])
    for row in table:
        writer.writerow([row[n] for n in order] + [""] * ("trailing" in extras))
        if "gaps" in extras:
            writer.writerows([[], ["", "", ""]])
    saved = file.getvalue().replace("\n", line_end).encode(encoding)

    # Random letters look garbled, so their code page must be named.
    options = {"encoding": encoding} if encoding == "cp1252" else {}
    found = rows(gzip.compress(saved, mtime=0) if "gzip" in extras else saved, **options)
    assert [(text.split(), amount, day) for text, amount, day in found] == [
        (text.split(), cents / 100, str(day)) for text, cents, day in transactions
    ]


@SEEDED
@given(st.text(alphabet='ab1.,;"\n\r -\t', max_size=40), st.sampled_from(["", "text,amount\n"]))
def test_any_text_is_read_or_refused_with_a_message(read, text, header):
    try:
        result = read(header + text)
    except InvalidInputError as error:
        assert str(error).startswith("export.csv")
    else:
        assert result.items.height == result.original.height == result.summary.taken


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        CLEAN.replace("\n", "\r\n", 1) + "   \n,,,,,,\n",
        CLEAN.replace(",", ", ").replace("Bus", '"Bus"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Booking,Booking,Money\n" + CLEAN,
        CLEAN.replace("amount\n", "amount\n,,EUR\n"),
        CLEAN + "End of the export\n",
        CLEAN + "Total,,-6.50\n",
        CLEAN + "2024-01-14,Total,-6.50\n",
        CLEAN.replace("2024-01-14", "\ufeffdate,text,amount\n2024-01-14"),
        CLEAN.partition("\n")[2],
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    ],
)
def test_a_file_as_it_was_saved_equals_the_clean_one(saved, rows):
    assert rows(saved) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_lines_and_text_survive_batch_boundaries(encoding, read, tiny_batches):
    body = "".join(f'{n},"Shop\r\n{n}{"é" * (n > 400)}"\r\n\r\n' for n in range(600))
    result = read(f"id,text\r\n{body}".encode(encoding))
    assert result.items["line"].to_list() == list(range(2, 1802, 3))
    assert result.items["text"].to_list() == [f"Shop {n}{'é' * (n > 400)}" for n in range(600)]
    assert result.summary.encoding == encoding


def test_quotes_in_a_file_that_quotes_no_field_are_text(rows):
    assert [text for text, *_ in rows('text,amount\n12" pizza,1\n3" nail,3\n')] == [
        '12" pizza',
        '3" nail',
    ]


@pytest.mark.parametrize("cell", ['"The "Inn" Leeds"', '"Joe" & Co', '12" pizza'])
def test_broken_quotes_are_refused_with_their_line(cell, rows):
    with pytest.raises(InvalidInputError, match=r"line 3: a quote .* double those inside"):
        rows(f'text,amount\n"a,b",1\n{cell},2\n')


def test_a_single_column_may_hold_commas(rows):
    assert [text for text, *_ in rows('text\nA, B\n"C, D"\nE; F\n')] == ["A, B", "C, D", "E; F"]


def test_a_row_of_usual_words_does_not_displace_the_header(rows):
    assert len(rows("text,topic\nA,x\nB,y\nname,DESCRIPTION\nC,z\n")) == 4


def test_merchants_that_look_like_totals_stay(rows):
    names = ["Shop", "TOTAL", "Total Tankstelle", "NEW BALANCE 12", "Balance", "TOTAL"]
    export = "date,text,amount\n" + "".join(f"2024-01-13,{name},-5.00\n" for name in names)
    assert [text for text, *_ in rows(export)] == names


def test_a_transaction_without_text_is_kept(rows):
    assert rows(CLEAN + "2024-01-15,,-1.00\n")[-1] == ("", -1, "2024-01-15")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "it is empty"),
        ("\ufeff\n \n", "it is empty"),
        ("text,amount\n", "no transactions"),
        (CLEAN + "2024-01-15,Shop, Leeds,-1.00\n", "line 4: the row has more than"),
        ("text,amount,note\nA,1.00,\nB,2.00,\nC,-12,50,\n", "line 4: the row has more than"),
        ("text,amount\nA,-12,50\nB,-3,20\n", "line 2: the row has more than"),
        (CLEAN + "2024-01-15,Sho", "line 4: the row has only 2"),
        ("text,amount,balance\nA,1.00,1.00\nB,2.00,3.00\nC,-1", "line 4: .* cut off"),
        (CLEAN + '2024-01-15,"Shop,-1.00\n2024-01-16,Bus,-1.00\n', "line 4: a quote is opened"),
        (CLEAN + '2024-01-15,"Shop,-1.00\n2024-01-16,"Bus",-1.00\n', "line 4: a quote is opened"),
        ("foo,bar\nShop,x\n", "unclear which column is the text; name it with --text"),
        ("text,description\nShop,x\n", "'text' or 'description'; use --text"),
        ("text,Amount,amount\nShop,1,2\n", "use --amount"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip file is damaged"),
        (bytes(range(256)) * 4, "--encoding"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "--encoding utf-16-le"),
        (b"%PDF-1.7\n", "it is PDF"),
        ('[{"text": "Shop"}]', "a JSON list"),
        ("<html><table></table></html>", "it is HTML"),
    ],
)
def test_a_broken_or_unclear_file_names_the_cause(saved, message, read):
    with pytest.raises(InvalidInputError, match=message):
        read(saved)


def test_messages_use_the_users_name_for_the_file(tmp_path):
    with pytest.raises(InvalidInputError, match=r"^mine\.csv: there is no such file"):
        read_transactions(tmp_path / "upload", ReadOptions(), name="mine.csv")


def test_columns_by_number(rows):
    export = "07 Nov 2013,Credit,Salary,,£500.00,£500.00\n09 Nov 2013,Visa,Shop,£19.77,,£480.23\n"
    assert rows(export, text=["3"]) == [
        ("Salary", 500, "2013-11-07"),
        ("Shop", -19.77, "2013-11-09"),
    ]
    assert rows(export, text=["2", "3"], debit="4", credit="5") == [
        ("Credit Salary", 500, "2013-11-07"),
        ("Visa Shop", -19.77, "2013-11-09"),
    ]


def test_a_first_row_is_not_silently_taken_for_a_header(rows):
    export = "Shop,food\nBus,travel\n"
    with pytest.raises(InvalidInputError, match="--header 1 or --header 0"):
        rows(export, text=["1"])
    assert len(rows(export, text=["1"], header=0)) == 2
    assert len(rows(export, text=["1"], header=1)) == 1


def test_unknown_names_work_by_option(read):
    export = "Raport\n\nKiedy;Opis;Ile\n2024-01-13;Żabka;-4,50\n".encode("cp1250")
    result = read(export, text=["opis"], date="1", encoding="cp1250")
    assert result.items.select("text", "amount").row(0) == ("Żabka", -4.5)
    with pytest.raises(InvalidInputError, match="--text 'Opsi' is not one of its columns"):
        read(export, text=["Opsi"])
    with pytest.raises(InvalidInputError, match="not a known encoding"):
        read(export, encoding="klingon")


def test_original_columns_are_all_kept(read):
    result = read(",text,^a.*$,*,x,x,\n0, Shop ,1,2,3,4,\n")
    assert result.original.columns == ["1", "text", "^a.*$ ", "* ", "x", "x (2)"]
    assert result.original.row(0) == ("0", " Shop ", "1", "2", "3", "4")


def test_limits(read, monkeypatch):
    with pytest.raises(TooLargeError, match="line 4: the row is longer than 1 MiB"):
        read(CLEAN + "x" * (limits.ROW_BYTES + 1) + "\n")
    with pytest.raises(TooLargeError, match="columns"):
        read("text" + ",x" * limits.COLUMNS + "\n")
    monkeypatch.setattr(limits, "FREELY_PACKED_BYTES", 10_000)
    with pytest.raises(TooLargeError, match="times its size"):
        read(gzip.compress(b"text\n" + b"a\n" * 100_000))
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(TooLargeError, match="larger than"):
        read(CLEAN)
