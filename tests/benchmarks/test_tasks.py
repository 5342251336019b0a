"""The task builder, on small made-up files that are shaped like the publishers'."""

import threading
import zipfile
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from askless.synthetic import generate
from benchmarks.tasks import questions, toronto
from benchmarks.tasks.__main__ import main
from benchmarks.tasks.keywords import Keywords

CODES = {"Groceries": 5411, "Restaurants and cafes": 5812, "Health": 742, "Travel": 9}
THEMES = "theme,mcc_ranges\nfood,5411 5811-5814\nvets,0742\n"
SMALL_FILES = {
    "banking77/train.csv": "text,category\n" + '"\nMy card, please",card\nA top up,top_up\n' * 6,
    "banking77/test.csv": "text,category\nWhere is my card?,card\n",
    "trec/rule.txt": "HUMAN\t^who\tWho ?\nENTITY\t^what\tx\nNUMERIC\tyear\tx\nNUMERIC\tt y\tx\n",
    "trec/train.txt": "HUM:who wrote caf\xe9 : a play ?\nLOC:where is it ?\n",
    "trec/valid.txt": "ENTY:what is it ?\n",
    "trec/test.txt": "NUM:date What year was it ?\n",
    **{f"crowd/{name}-truth.csv": "question,truth\n7,1\n" for name in ("dog", "face")},
    **{
        f"crowd/{name}-answer.csv": "question,worker,answer\n7,Z,1\n7,A,0\n8,Z,2\n"
        for name in ("dog", "face")
    },
}


def city_rows():
    rows = generate(2_000, merchants=60).filter(pl.col("label").is_in(list(CODES)))
    year = 2012 + pl.int_range(pl.len()) % 11
    return rows.select(
        pl.lit("PARKS, FORESTRY").alias("Division"),
        pl.col("id").alias("Batch-Transaction ID"),
        pl.date(year, 1, pl.col("date").dt.day()).alias("Transaction Date"),
        pl.col("text").alias("Merchant Name"),
        (-100 * pl.col("amount")).round(2).alias("Transaction Amt."),
        (pl.col("label").str.to_uppercase() + " & CO.").alias("G/L Account Description"),
        pl.lit("P1").alias("Cost Centre / WBS Element"),
        pl.col("label").replace_strict(CODES).alias("Merchant Type"),
        pl.lit("Shops").alias("Merchant Type Description"),
        pl.col("id").alias("Purpose"),
    )


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    for name, text in SMALL_FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="latin-1")
    first, second = city_rows()[:300], city_rows()[300:]
    first.write_excel(folder / "first.xlsx")
    written = second.with_columns(
        pl.col("Transaction Date").dt.strftime("%m/%d/%Y"),
        pl.col("Transaction Amt.").map_elements("{:,.2f}".format, pl.String),
    ).rename({"Transaction Amt.": "Transaction Amount", "Merchant Type": "Merchant Type (MCC)"})
    (folder / "toronto").mkdir()
    with zipfile.ZipFile(folder / "toronto/pcard.zip", "w") as archive:
        archive.write(folder / "first.xlsx", "2012/first.xlsx")
        subtotal = '\t\t\t\t"1,953.20"\t\t\t\t\t\n'
        archive.writestr("2013/second.csv", written.write_csv(separator="\t") + subtotal)
        archive.writestr("copy/second.csv", written.write_csv())
        archive.writestr("readme.csv", "field,meaning\nDivision,who bought\n")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def build(mirror, tmp_path, monkeypatch):
    sizes = {"POOL": 60, "TEST": 70, "RULE_ROWS": 80, "OLD_RULE_ROWS": 3, "LEDGER_RULE_ROWS": 50}
    for name, size in sizes.items():
        monkeypatch.setattr(toronto, name, size)
    monkeypatch.setattr(questions, "BANKING_POOL", 8)
    (tmp_path / "themes.csv").write_text(THEMES)
    monkeypatch.chdir(tmp_path)

    def run(*options, address=mirror):
        main(["--mirror", address, "--downloads", "in", "--out", "out", *options])
        return lambda name: pl.read_csv(tmp_path / "out" / name, try_parse_dates=True)

    return run


def test_toronto_has_each_transaction_once_and_tests_on_rows_outside_its_pools(build, capsys):
    read = build("--only", "toronto", "--themes", "themes.csv")
    assert "Left out: readme.csv" in capsys.readouterr().out
    usable = city_rows().filter(
        pl.col("Merchant Type") != 9, pl.col("Transaction Date") < date(2022, 1, 1)
    )
    pool, test, large = (read(f"toronto/{n}") for n in ("pool.csv", "test.csv", "large.csv.gz"))
    assert (len(pool), len(test), len(large)) == (60, 70, len(usable) - 70 - 80)
    assert large.head(60).equals(pool)
    key = ["text", "amount", "date"]
    truth = {(text, amount, day): code for _, _, day, text, amount, _, _, code, *_ in usable.rows()}
    found = [*large.select(key).rows(), *test.select(key).rows()]
    assert len(set(found)) == len(found)
    themes = ["vets" if truth[row] == 742 else "food" for row in found]
    assert themes == [*large["label"], *test["label"]]
    assert test["rule"].null_count() == 0 < test["old_rule"].null_count()

    years = [read(f"toronto-later/{n}.csv")["date"].dt.year() for n in ("pool", "test")]
    assert [(one.min(), one.max()) for one in years] == [(2015, 2017), (2018, 2021)]
    wide, narrow = read("toronto-wide/pool.csv"), read("toronto-ledger/pool.csv")
    assert wide.select(narrow.columns).equals(narrow)
    assert set(wide.filter(mcc=5411)["label"]) == {"groceries co"}
    assert not set(wide["purpose"]) & set(read("toronto-wide/test.csv")["purpose"])


def test_the_seed_fixes_the_split_and_the_users_own_files_need_no_download(build, mirror, tmp_path):
    first = build("--only", "toronto")("toronto/pool.csv")
    assert "mcc 5411\n" in (tmp_path / "out/toronto/classes.txt").read_text()
    with zipfile.ZipFile(archive := tmp_path / "in/toronto/pcard.zip") as packed:
        packed.extractall(archive.parent)
    archive.unlink()
    again = partial(build, "--only", "toronto", address=f"{mirror}/nothing")
    assert again()("toronto/pool.csv").equals(first)
    assert not again("--seed", "1")("toronto/pool.csv").equals(first)


def test_the_other_data_sets_come_with_their_credit(build, capsys):
    read = build("--only", "banking77", "trec", "crowd")
    assert "PolyAI. Licence: CC BY 4.0" in capsys.readouterr().out
    assert set(read("banking77/pool.csv")["text"]) == {"My card, please", "A top up"}
    assert read("banking77/test.csv").rows() == [("t0", "Where is my card?", "card", "card")]
    assert read("trec/pool.csv").rows() == [
        ("p0", "who wrote café : a play ?", "HUMAN", "HUMAN"),
        ("p1", "where is it ?", "LOCATION", None),
    ]
    assert read("trec/test.csv").rows()[1] == ("t1", "what year was it ?", "NUMERIC", "NUMERIC")
    assert read("crowd/dog.csv").rows() == [(7, "w0", 1, 1), (7, "w1", 0, 1)]


def test_missing_wrong_and_short_files_are_named(build, mirror, tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match=r"404.*save it as in/trec/train.txt"):
        build("--only", "trec", address=f"{mirror}/nothing")
    assert not list((tmp_path / "in/trec").iterdir())
    monkeypatch.setattr(questions, "BANKING_POOL", 99)
    with pytest.raises(SystemExit, match="12 usable rows where 99 are needed"):
        build("--only", "banking77")
    (tmp_path / "in/banking77/train.csv").write_text("<html>Sign in</html>")
    with pytest.raises(SystemExit, match="not a CSV file with the columns text, category"):
        build("--only", "banking77")


def test_the_most_reliable_keyword_wins():
    texts = ["GAS STATION", "GAS BAR", "GAS 7", "SUSHI BAR", "WINE BAR", "BAR", "BAR 2"]
    rows = pl.DataFrame({"text": texts, "label": ["fuel"] * 3 + ["meals"] * 4})
    asked = pl.Series(["Bar and gas", "A bar", "Florist"])
    assert Keywords.induce(rows).label(asked).to_list() == ["fuel", "meals", "meals"]
    assert Keywords.induce(rows, catch_all=False).label(asked)[2] is None
