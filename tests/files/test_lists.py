import polars as pl
import pytest

from askless.domain.classes import ClassInfo, ClassNames
from askless.errors import InvalidInputError
from askless.files.lists import Keyword, read_classes, read_keyword_table, read_table
from askless.files.writing import write_table


@pytest.mark.parametrize(
    "names",
    [
        ["Food, drink", "Rent", "NA", "Travel; abroad"],
        ["ABBREVIATION", "DESCRIPTION", "ENTITY"],
        ["Description", "Entity"],
        ["Paper", "Labels", "Pens"],
        ["Food, drink", "Rent, bills"],
        ["4711", "0815", "Miete", "Bücher"],
        ["Labels, tags", "Pens"],
    ],
)
def test_a_plain_list_has_a_class_on_each_line(names, save):
    path = save("\r\n\r\n".join(f" {name} " for name in names).encode("utf-8-sig"), "classes.txt")
    assert read_classes(path) == [ClassInfo(n, name) for n, name in enumerate(names, start=1)]


@pytest.mark.parametrize(
    "content",
    [
        'name,description\nFood,"Shops, cafés"\nRent,\n',
        "Unsere Klassen\n\nBeschreibung;Kategorie;\nShops, cafés;Food;\n;Rent;\n".encode("cp1252"),
        "id\tClass \tDescription\n7\tFood\tShops, cafés\n9\tRent\t\n",
        "Food\tShops, cafés\nRent\t\n",
        'sep=,\nname,description\nFood,"Shops, cafés"\nRent\n',
    ],
)
def test_a_table_has_descriptions(content, save):
    assert read_classes(save(content)) == [
        ClassInfo(1, "Food", "Shops, cafés"),
        ClassInfo(2, "Rent"),
    ]


@pytest.mark.parametrize("content", ['"Food, drink"\nRent\n', "name\nFood, drink\nRent\n"])
def test_one_column_from_a_spreadsheet(content, save):
    assert [info.name for info in read_classes(save(content))] == ["Food, drink", "Rent"]


@pytest.mark.parametrize(
    "content",
    [
        "name,parent\nShops,Food\nOther,Food\nOther,Car\nRent,\n",
        "Oberkategorie;Kategorie\nFood;Shops\nfood ;Other\nCar;Other\n;Rent\n",
        "Category,Sub-category,Notes\nFood,Shops,\nFood,Other,\nCar,Other,\nRent,,\n",
        "Food > Shops\nFood>Other\nCar > Other\nRent\n",
    ],
)
def test_a_list_may_have_two_levels(content, save):
    classes = read_classes(save(content))
    assert [one.path for one in classes] == ["Food > Shops", "Food > Other", "Car > Other", "Rent"]
    names = ClassNames.of(classes)
    assert list(names.parents.values()) == ["Food", "Food", "Car", "Rent"]
    said = ["shops", "food > shops", "car > other", "other", "food"]
    assert [names.ids.get(name) for name in said] == [1, 1, 3, None, None]


def test_a_parent_may_be_given_by_its_id(save):
    classes = read_classes(save("id,name,parent_id\n7,Food,\n8,Shops,7\n9,Rent,\n"))
    assert list(ClassNames.of(classes).parents.values()) == ["Food", "Food", "Rent"]


@pytest.mark.parametrize(
    "content",
    [
        ">50K\n<=50K\n",
        "Transfers > 1000\nTransfers <= 1000\n",
        "Savings -> Checking\nAge >= adult\n",
        "name,parent\nIn > Out,\nRent,\n",
    ],
)
def test_a_sign_in_a_name_makes_no_parent(content, save):
    assert not ClassNames.of(read_classes(save(content))).parents


def test_lists_in_workbooks(tmp_path):
    path = tmp_path / "list.xlsx"
    write_table(pl.DataFrame({"Name": ["Food", "Rent"], "Beschreibung": ["Shops", None]}), path)
    assert read_classes(path) == [ClassInfo(1, "Food", "Shops"), ClassInfo(2, "Rent")]
    write_table(pl.DataFrame({"Kategorie": ["Food"], "Stichwort": [711]}), path)
    assert read_keyword_table(path) == [Keyword("711", "Food", 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Eating out\nRent\neating  OUT\n", "line 3: .* already on line 1"),
        ("name,parent\nOther,Car\nOther,car\n", "line 3: .* already on line 2"),
        ("name,parent\nGas,Car\nCar > Gas,\n", "line 3: .* already on line 2"),
        ("parent,leaf\nCar,Gas\nCar,Tax\n", "head it 'name'"),
        ("Food\n", "at least two"),
        ("", "empty"),
        ("name,description\nFood,x\n,y\n", "line 3: the class has no name"),
        ("Food,Shops\nRent,Flat\n", "add the header"),
    ],
)
def test_bad_class_lists(content, message, save):
    with pytest.raises(InvalidInputError, match=message):
        read_classes(save(content))


@pytest.mark.parametrize(
    ("content", "first_line"),
    [
        ("keyword,class\nNA,Food\n007,Fun\n", 2),
        ("Regeln\n\nKategorie;Notiz;Suchbegriff\nFood;x;NA\nFun;;007\n", 4),
        ("wort,label\nNA,Food\n007,Fun\n", 2),
        ("NA\tFood\n007\tFun\n", 1),
    ],
)
def test_keyword_tables(content, first_line, save):
    assert read_keyword_table(save(content)) == [
        Keyword("NA", "Food", first_line),
        Keyword("007", "Fun", first_line + 1),
    ]


def test_a_headless_keyword_table_loses_no_row(save):
    found = read_keyword_table(save("target,Shopping\naldi,Food\n711,Food\nmatch,Dating\n"))
    assert [keyword.pattern for keyword in found] == ["target", "aldi", "711", "match"]


@pytest.mark.parametrize(
    "content",
    [
        "keyword,regex,class\n,^a|b$,X\nc.d,,Y\n",
        "pattern,class,regex\n^a|b$,X,yes\nc.d,Y,no\n",
    ],
)
def test_regular_expressions_are_marked_by_their_column(content, save):
    assert read_keyword_table(save(content)) == [
        Keyword("^a|b$", "X", 2, regex=True),
        Keyword("c.d", "Y", 3),
    ]
    assert read_keyword_table(save("regex,class\n1,X\n")) == [Keyword("1", "X", 2, regex=True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("keyword,class\naldi,\n", "line 2: the row has no class"),
        ("keyword,class\n,Food\n", "line 2: the row has no keyword"),
        ("keyword,class\na,X\nb,Y\naldi, inc,Food\n", "line 4: the row has more"),
        ("aldi\nlidl\n", "two columns"),
        ("keyword,class\n", "no keywords"),
    ],
)
def test_bad_keyword_tables(content, message, save):
    with pytest.raises(InvalidInputError, match=message):
        read_keyword_table(save(content))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_batch_comes_back_as_it_went_out(suffix, tmp_path):
    batch = pl.DataFrame({"task": ["007", "-x1"], "text": ["=A1", "NA"], "label": ["Food", None]})
    write_table(batch, tmp_path / f"batch{suffix}")
    assert read_table(tmp_path / f"batch{suffix}").equals(batch)
