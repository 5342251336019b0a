"""Further columns count in the same way through imports, pushes, predictions and model folders."""

import polars as pl

from askless import load_model
from askless.api.predictions import Item, PushedItem
from askless.files.options import ReadOptions
from askless.synthetic import CLASSES, generate

NAMES = [info.name for info in CLASSES[:4]]
IBAN = "DE0212030000000020205{}"


def rows_decided_by_columns(count, seed):
    """The texts say nothing. The account tells two pairs of classes apart, and the desk a pair."""
    number = pl.int_range(pl.len()).hash(seed) % 4
    return generate(count, seed=seed).select(
        "id",
        "text",
        "amount",
        counterparty_iban=pl.format(IBAN, number // 2),
        desk=pl.format("D{}", number % 2),
        label=number.replace_strict(dict(enumerate(NAMES))),
    )


def test_columns_count_everywhere(system, tmp_path):
    truth, new = rows_decided_by_columns(200, 1), rows_decided_by_columns(30, 2)
    project = system.new_project(tmp_path, budget=64, truth=truth[:1])
    admin, project.truth = project.admin, truth
    truth[1:].drop("label").write_csv(tmp_path / "rest.csv")
    admin.import_files([tmp_path / "rest.csv"], ReadOptions(feature=["desk"]))
    admin.start()
    project.work(project.annotator())
    columns = new.select("counterparty_iban", "desk")
    own = zip(new["id", "text", "amount"].to_dicts(), columns.to_dicts(), strict=True)
    items = [row | {"columns": further} for row, further in own]

    def is_right(labels):
        return (pl.Series(labels) == new["label"]).mean() > 0.9

    assert is_right([one.label for one in admin.predict([Item(**i) for i in items]).predictions])
    assert admin.predict([Item(text="NO COLUMNS")]).predictions[0].confidence < 0.9

    admin.export_model(tmp_path / "model")
    model = load_model(tmp_path / "model")
    predicted = model.predict(new["text"], new["amount"], columns=columns.to_dict())
    assert is_right([one.label for one in predicted])
    new.drop("label").write_csv(tmp_path / "new.csv")
    model.label_file(tmp_path / "new.csv", ReadOptions(), tmp_path / "out.csv")
    assert is_right(pl.read_csv(tmp_path / "out.csv")["predicted_label"])
    for file in (tmp_path / "model").rglob("*.*"):
        stored = pl.read_parquet(file).write_json().encode() if "parquet" in file.name else None
        assert IBAN[:-2].encode() not in (stored or file.read_bytes())

    admin.push([PushedItem(**item) for item in items])
    project.settled()
    admin.export(tmp_path / "all.csv")
    assert is_right(pl.read_csv(tmp_path / "all.csv")["predicted_label"][200:])
