"""Files whose column names are on no list: their cells and their sums decide."""

from datetime import date, timedelta
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.errors import InvalidInputError
from askless.files.inspection import inspect_file
from askless.files.options import ReadOptions
from tests.files.test_csv import SEEDED

MOVES = [-12.5, 900, -40.2, -7.35]
SHOPS = ["Lipa Market", "Dub Works", "Klon Cafe", "Olcha Books"]

LAYOUTS = {
    "a long preamble, and a balance": (
        "Bank S.A.;\n#Klient;\nANNA PRZYKLAD;\n#Waluta;#Wpływy;#Wydatki;\nPLN;900,00;-60,05;\n\n"
        "#Data operacji;#Opis operacji;#Rachunek;#Kategoria;#Kwota;#Saldo po operacji;\n"
        "2024-03-14;Lipa Market;Moje konto;Jedzenie;-12,50 PLN;87,50 PLN;\n"
        "2024-03-15;Dub Works;Moje konto;Praca;900,00 PLN;987,50 PLN;\n"
        "2024-03-16;Klon Cafe;Moje konto;Jedzenie;-40,20 PLN;947,30 PLN;\n"
        "2024-03-17;Olcha Books;Moje konto;Kultura;-7,35 PLN;939,95 PLN;\n"
    ),
    "marks that the balance explains": (
        "Tarih;Açıklama;Tutar;B/A;Bakiye\n"
        "14.03.2024;Lipa Market;12,50;B;87,50\n15.03.2024;Dub Works;900,00;A;987,50\n"
        "16.03.2024;Klon Cafe;40,20;B;947,30\n17.03.2024;Olcha Books;7,35;B;939,95\n"
    ),
    "two sides, money in first": (
        "日付,摘要,お預り,お支払,残高\n"
        "2024年3月14日,Lipa Market,,12.5,87.5\n2024年3月15日,Dub Works,900,,987.5\n"
        "2024年3月16日,Klon Cafe,,40.2,947.3\n2024年3月17日,Olcha Books,,7.35,939.95\n"
    ),
    "sides that their minus signs tell apart, and a total": (
        "Dato;Forklaring;Inn;Ut\n14.03.2024;Lipa Market;;-12,50\n15.03.2024;Dub Works;900,00;\n"
        "16.03.2024;Klon Cafe;;-40,20\n17.03.2024;Olcha Books;;-7,35\n;I alt;900,00;-60,05\n"
    ),
    "balances and turnovers as rows": (
        "Konts;Datums;Partneris;Informācija;Summa;Valūta;Debets/Kredīts\n"
        "LV1;14.03.2024;;Sākuma atlikums;100,00;EUR;K\n"
        "LV1;14.03.2024;Lipa Market;;12,50;EUR;D\nLV1;15.03.2024;Dub Works;;900,00;EUR;K\n"
        "LV1;16.03.2024;Klon Cafe;;40,20;EUR;D\nLV1;17.03.2024;Olcha Books;;7,35;EUR;D\n"
        "LV1;17.03.2024;;Apgrozījums;60,05;EUR;D\nLV1;17.03.2024;;Apgrozījums;900,00;EUR;K\n"
        "LV1;17.03.2024;;Beigu atlikums;939,95;EUR;K\n"
    ),
    "payer and payee, and the time first": (
        "Aika;Määrä;Maksaja;Saaja\n"
        "09:15 14.3.2024;-12,50;Oma Nimi;Lipa Market\n10:00 15.3.2024;900,00;Dub Works;Oma Nimi\n"
        "11:30 16.3.2024;-40,20;Oma Nimi;Klon Cafe\n12:45 17.3.2024;-7,35;Oma Nimi;Olcha Books\n"
    ),
    "a fee, a row that was never booked, and roubles": (
        "Дата;Описание;Сумма;Комиссия;Статус;Остаток\n"
        "14.03.2024;Lipa Market;-12,50 руб.;0;Выполнен;87,50\n"
        "15.03.2024;Dub Works;900,00 руб.;0;Выполнен;987,50\n"
        "15.03.2024;Buk Hotel;-99,00 руб.;0;Отклонён;987,50\n"
        "16.03.2024;Klon Cafe;-40,00 руб.;0,20;Выполнен;947,30\n"
        "17.03.2024;Olcha Books;-7,35 руб.;0;Выполнен;939,95\n"
    ),
    "a card whose charges lower what is available": (
        "Giorno,Esercente,Spesa,Disponibile\n"
        "2024-03-14,Lipa Market,12.50,87.50\n2024-03-15,Dub Works,-900.00,987.50\n"
        "2024-03-16,Klon Cafe,40.20,947.30\n2024-03-17,Olcha Books,7.35,939.95\n"
    ),
    "a card that marks only its credits": (
        "Date,Description,Amount\n2024-03-14,Lipa Market,12.50\n2024-03-15,Dub Works,900.00 CR\n"
        "2024-03-16,Klon Cafe,40.20\n2024-03-17,Olcha Books,7.35\n"
    ),
    "the amount that the balance follows, not the one with the usual name": (
        "Date,Description,Amount,Charged,Left\n"
        "2024-03-14,Lipa Market,-14.00,-12.50,87.50\n2024-03-15,Dub Works,900.00,900.00,987.50\n"
        "2024-03-16,Klon Cafe,-44.00,-40.20,947.30\n2024-03-17,Olcha Books,-8.00,-7.35,939.95\n"
    ),
    "an opening balance with no amount, and a word for a date": (
        "Päivä;Otsikko;Määrä;Saldo\n13.3.2024;Alkusaldo;;100,00\n"
        "14.3.2024;Lipa Market;-12,50;87,50\n15.3.2024;Dub Works;900,00;987,50\n"
        "16.3.2024;Klon Cafe;-40,20;947,30\n17.3.2024;Olcha Books;-7,35;939,95\nVaraus;Buk;-5,00;\n"
    ),
    "numbered columns and lines that continue": (
        "Datum,Tekst-1,Tekst-2,Tekst-3,Belopp\n2024-03-14,Lipa,Market,,-12.50\n"
        "2024-03-15,Dub,,,900.00\n,Works,,,\n2024-03-16,Klon,,Cafe,-40.20\n"
        "2024-03-17,Olcha,,,-7.35\n,Books\n"
    ),
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_a_file_in_another_language_needs_no_option(kind, read):
    result = read(LAYOUTS[kind].rstrip())
    days = [date(2024, 3, day) for day in range(14, 18)]
    expected = list(zip(SHOPS, MOVES, days, strict=True))
    assert result.items.select("text", "amount", "date").rows() == expected
    assert not any("add up" in note for note in result.summary.notes)


def without_last_column(export):
    return "".join(line[: max(map(line.rfind, ",;"))] + "\n" for line in export.splitlines())


MARKED = LAYOUTS["marks that the balance explains"].replace(",", ".")
SIDES = LAYOUTS["two sides, money in first"]


@pytest.mark.parametrize(
    ("export", "question", "answer"),
    [
        (without_last_column(MARKED), "line 2: 'B' .* --debit-mark", {"debit_mark": ["B"]}),
        (without_last_column(SIDES), "money out with --debit", {"debit": "4", "credit": "3"}),
    ],
)
def test_what_nothing_settles_is_a_question_whose_answer_works(export, question, answer, read):
    with pytest.raises(InvalidInputError, match=question):
        read(export)
    assert read(export, **answer).items["amount"].to_list() == MOVES


def test_a_balance_that_falls_beside_amounts_with_no_sign_is_a_question(read):
    export = MARKED.replace(";B;", ";").replace(";A;", ";").replace("B/A;", "")
    with pytest.raises(InvalidInputError, match=r"line 4: the balance falls.*--direction none"):
        read(export)
    assert read(export, direction="none").items["amount"].min() > 0


def test_a_missing_row_shows_in_the_balance_and_in_the_total(read):
    export = "date,text,amount,balance\n" + "".join(
        f"2024-03-14,Shop,-{n}.00,{100 - n * (n + 1) // 2}.00\n" for n in (1, 2, 3, 5, 6)
    )
    notes = " ".join(read(export + ",Total,-21.00,\n").summary.notes)
    assert "do not add up to the total on line 7" in notes
    assert "do not add up to column 'balance' on line 5 (1 in all)" in notes


def test_a_side_that_is_first_filled_far_down_is_a_question(read):
    export = "Date,Text,Uit,Erbij\n" + "2024-03-14,Shop,1.50,\n" * 1_001 + "2024-03-15,Pay,,9.00\n"
    with pytest.raises(InvalidInputError, match=r"line 1003: .*'Erbij'; use --debit and --credit"):
        read(export)


def test_a_broken_first_amount_is_no_opening_balance(read):
    export = (
        "Date,Text,Debit,Credit,Balance\n2024-03-14,Shop,#REF!,,5.00\n2024-03-15,Pay,,9.00,14.00"
    )
    with pytest.raises(InvalidInputError, match=r"line 2: .* is not an amount"):
        read(export)


def test_a_text_that_never_changes_is_a_question(read):
    export = "Date,Description,Amount\n" + "2024-03-14,Card,-1.00\n" * 3
    with pytest.raises(InvalidInputError, match=r"every row has the text 'Card'.*--text"):
        read(export)
    assert read(export, text=["Description"]).summary.taken == 3


def test_a_short_file_is_read_as_the_longer_one_before_it(project):
    project.add(MARKED)
    project.add(MARKED.partition("\n")[0] + "\n18.03.2024;Buk Hotel;5.00;B;934.95\n")
    assert project.items().select("text", "amount").row(-1) == ("Buk Hotel", -5)


def test_a_side_that_the_first_file_left_empty_counts_in_the_next(project):
    header = "Dag,Tekst,Uttag,Innskudd,Rest\n"
    rows = [f"2024-03-1{n},Shop {n},{n}.00,,{left}.00\n" for n, left in ((1, 9), (2, 7), (3, 4))]
    project.add(header + "".join(rows))
    more = "2024-03-14,Inn,1.00,,3.00\n2024-03-15,Pay,,6.00,9.00\n2024-03-16,Bus,2.00,,7.00\n"
    project.add(header + more)
    assert project.items()["amount"].to_list() == [-1, -2, -3, -1, 6, -2]


def test_a_last_purchase_that_equals_the_few_before_it_stays(rows):
    amounts = {"Inn": 10.5, "Bus": 20.25, "Shop": 5, "Hotel": 35.75}
    body = "".join(f"2024-03-14,{text},-{amount}\n" for text, amount in amounts.items())
    assert len(rows(f"date,text,amount\n{body}")) == 4


def test_flipped_signs_are_remembered_and_double_no_row(project):
    header, first = "account,text,amount\n", "A,Shop,3.00\n"
    project.add(header + first)
    assert project.add(header + first + "A,Inn,4.00\n", flip_signs=True).added == 1
    project.add(header + "A,Bus,5.00\n")
    project.reread(0, flip_signs=True)
    project.add(header + "A,Pay,6.00\n", flip_signs=False)
    assert project.items()["amount"].to_list() == [-3, -4, -5, 6]


def test_lines_continue_across_batches(rows, tiny_batches, monkeypatch):
    monkeypatch.setattr("askless.files.continuations._HELD_ROWS", 3)
    body = "".join(f"2024-03-14,Card,-1.00\n,Shop {n},\n" for n in range(200))
    texts = [text for text, *_ in rows(f"date,text,amount\n{body}")]
    assert texts == [f"Card Shop {n}" for n in range(200)]


def test_a_code_page_shows_its_letters(read):
    export = "text,amount\nShop,-1.00\nPekařství Novák,-2.00\n".encode("cp1250")
    assert "line 3 has 'Pekaøství Novák'" in read(export).summary.notes[0]
    assert "'Pekařství Novák'" in read(export, encoding="cp1250").summary.notes[0]


@settings(SEEDED, max_examples=25)
@given(
    names=st.lists(st.text("qxzjwжλ", min_size=3, max_size=6), min_size=6, max_size=6, unique=True),
    cents=st.lists(st.integers(-99_999, 99_999).filter(bool), max_size=6, unique_by=abs),
    style=st.sampled_from(["signed", "marked", "sides"]),
    marks=st.permutations(["Y", "Q", "уход"]),
    order=st.permutations(range(6)),
    newest_first=st.booleans(),
)
def test_columns_named_in_no_language(rows, names, cents, style, marks, order, newest_first):
    cents = [-100_101, 200_303, -100_707, 300_909, *cents]
    expected, table = [], []
    for n, (cent, balance) in enumerate(zip(cents, accumulate(cents), strict=True)):
        day, size, out = str(date(2024, 3, 1) + timedelta(n)), f"{abs(cent) / 100:.2f}", cent < 0
        money = {
            "signed": ["-" * out + size, ""],
            "marked": [size, marks[out]],
            "sides": [size * out, size * (not out)],
        }
        table.append([day, SHOPS[n % 4], *money[style], f"{balance / 100:.2f}", f"{7001 + n}"])
        expected.append((SHOPS[n % 4], cent / 100, day))
    step = -1 if newest_first else 1
    export = "".join(";".join(row[n] for n in order) + "\n" for row in [names, *table[::step]])
    assert rows(export) == expected[::step]


def test_a_fee_counts_beside_two_sides(read):
    export = (
        "Tarehe,Maelezo,Imetoka,Imeingia,Ada,Salio\n2024-03-14,Duka,12.00,,0.50,87.50\n"
        "2024-03-15,Kazi,,900.00,0.00,987.50\n2024-03-16,Kahawa,39.20,,1.00,947.30\n"
        "2024-03-17,Vitabu,7.10,,0.25,939.95\n"
    )
    assert read(export).items["amount"].to_list() == MOVES
    with pytest.raises(InvalidInputError, match="--debit and --credit"):
        read(export.replace(",9", ",19", 3).replace("947.30", "5.00"))


def test_a_direction_may_have_several_words(read):
    export = "Data,Gavėjas,Suma,Operacija\n" + "".join(
        f"2024-03-14,{shop},{abs(move)},Pinigai {'gauti' if move > 0 else 'išleisti'}\n"
        for shop, move in zip(SHOPS, MOVES, strict=True)
    )
    with pytest.raises(InvalidInputError, match="--debit-mark"):
        read(export)
    assert read(export, debit_mark=["Pinigai išleisti"]).items["amount"].to_list() == MOVES


@pytest.mark.parametrize("row", ["٢٠٢٤-٠٢-٢٩,Shop,-١٢٫٥٠", "29/02/2567,Shop,△12.50"])
def test_figures_in_other_scripts_and_eras(row, rows):
    assert rows(f"qx,zj,wq\n{row}\n") == [("Shop", -12.5, "2024-02-29")]


def test_a_caption_and_its_figure_below_the_table_are_a_note(read):
    export = "Tanggal,Keterangan,Jumlah\n2024-03-14,Toko,-1.50\n2024-03-15,Gaji,9.00\nAkhir,7.50\n"
    assert [(row.line, row.reason) for row in read(export).summary.left_out] == [(4, "a note")]


def test_a_category_in_another_language_stays_out_of_the_text(read):
    kinds = ["Étel", "Munka", "Étel", "Könyv"]
    body = "".join(f"2024-03-14,{SHOPS[n % 4]},{kinds[n % 4]},-{n}.50\n" for n in range(20))
    result = read(f"Dátum,Kinek,Besorolás,Összeg\n{body}")
    assert set(result.items["text"]) == set(SHOPS)
    assert "leaves out 'Besorolás'" in result.summary.notes[0]


def test_a_name_for_each_account_is_a_question(read):
    holders = ["11110000,Első Próba", "22220000,Másik Minta", "22220000,Másik Minta"]
    body = "".join(f"{holders[n % 3]},2024-03-14,{SHOPS[n % 4]},-{n}.50\n" for n in range(20))
    with pytest.raises(InvalidInputError, match=r"'Tulajdonos' may be .* the holder.*--text"):
        read(f"Számla,Tulajdonos,Dátum,Kinek,Összeg\n{body}")


def test_a_stray_byte_in_utf8_is_a_question_whose_answer_works(read):
    export = "text,amount\nBäckerei Müller,-1.00\n".encode() + "Café,-2.00\n".encode("cp1252")
    with pytest.raises(InvalidInputError, match=r"--encoding \(utf-8"):
        read(export)
    result = read(export, encoding="utf-8")
    assert result.items["text"].to_list() == ["Bäckerei Müller", "Café"]
    assert "not UTF-8" in result.summary.notes[0]


def test_an_inspection_finds_one_id_on_two_different_rows(save):
    inspect_file(save("id,text\n1,Bakery\n1,Bakery\n"), ReadOptions())
    with pytest.raises(InvalidInputError, match=r"line 4.*line 2 has the same id"):
        inspect_file(save("id,text\n1,Bakery\n2,Florist\n1,Butcher\n"), ReadOptions())


def test_a_further_text_column_does_not_bring_the_holder_in(save):
    file = save(
        "date,payer,payee,purpose,amount,branch\n"
        "2024-03-14,Holder,Lipa Market,Food,-12.50,North\n"
        "2024-03-15,Dub Works,Holder,Wages,900.00,South\n"
    )
    seen = inspect_file(file, ReadOptions(text=["payer", "payee", "purpose", "branch"]))
    assert [row.text for row in seen.rows] == ["Lipa Market Food North", "Dub Works Wages South"]
