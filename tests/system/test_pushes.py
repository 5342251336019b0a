"""Many pushes are packed, and each can still be taken back or erased."""

import polars as pl

from askless.api.predictions import PushedItem
from askless.synthetic import generate
from askless_store.imports.packing import LOOSE_PUSHES
from harness.embedded import stored_text
from tests.system.conftest import KEYWORDS


def test_packed_pushes_keep_their_rows_their_labels_and_their_ids(system, tmp_path):
    truth = generate(100 + 2 * LOOSE_PUSHES + 4, seed=3)
    rules = [{"name": "table", "spec": KEYWORDS}]
    project = system.new_project(tmp_path, truth=truth.head(100), rule_systems=rules)
    admin, rows = project.admin, truth.slice(100).select("id", "text", "amount", "account")
    admin.start()
    project.settled()
    items = [PushedItem(**row) for row in rows.iter_rows(named=True)]
    items[1] = PushedItem(id=items[1].id, text="NO AMOUNT", account="9", columns={"mcc": "5411"})
    # The fourth push holds the third's item too.
    pushes = [[item] for item in items]
    pushes[3].append(items[2])
    ids = [admin.push(push).import_id for push in pushes]
    project.settled()

    def exported():
        admin.export(tmp_path / "out.csv")
        return pl.read_csv(tmp_path / "out.csv", infer_schema=False)

    file, pack, *loose = admin.imports()
    assert (file.items, pack.items, pack.pushes) == (100, len(ids) - len(loose), pack.items)
    assert len(loose) < LOOSE_PUSHES
    assert [push.id for push in admin.pushes(pack.id)] + [one.id for one in loose] == ids
    before = exported()
    assert before["id"].equals(truth["id"])
    assert before["mcc"].drop_nulls().to_list() == ["5411"]
    assert admin.push([items[5]]).added == 0

    admin.remove_import(ids[0])
    admin.remove_import(ids[2])
    assert set(before["id"]) - set(exported()["id"]) == {items[0].id}
    admin.remove_import(ids[3])
    assert admin.erase_account("9") == 1
    project.settled()
    assert set(before["id"]) - set(exported()["id"]) == {item.id for item in items[:4]}
    assert b"NO AMOUNT" not in stored_text(system.data, "*.parquet")

    admin.remove_import(pack.id)
    assert admin.status().items == 100 + len(loose) + 1  # The later push holds one of its rows.


def test_a_pack_does_not_make_old_pushes_new_to_a_monthly_budget(system, tmp_path):
    truth = generate(100 + LOOSE_PUSHES + 3, seed=3)
    project = system.new_project(tmp_path, truth=truth.head(100), budget=1, buffer=0)
    admin, ann, project.truth = project.admin, project.annotator(), truth
    items = [PushedItem(**row) for row in truth[100:].select("id", "text").iter_rows(named=True)]
    for item in items[:2]:
        admin.push([item])
    admin.start()
    project.work(ann)
    admin.pause()
    for item in items[2:-1]:
        admin.push([item])
    project.settled()
    admin.push(items[-1:])
    project.settled()
    assert [one.items for one in admin.imports()] == [100, 1, 1, LOOSE_PUSHES, 1]
