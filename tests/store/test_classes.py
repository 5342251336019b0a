"""Classes of two levels, through additions, moves, renames and merges."""

import pytest

from askless.errors import ConflictError, InvalidInputError
from askless.loading.catalog import class_names
from askless.v1 import store_pb2 as pb
from tests.store.conftest import NAME


def names(store):
    return class_names(store.stub.GetCatalog(pb.ProjectRef(project=NAME)))


def placed(reply):
    return reply.name, reply.parent


def test_every_name_that_a_class_had_keeps_meaning_it(store):
    given = [{"name": "Food > Shops"}, {"name": "Other", "parent": "food"}, {"name": "Rent"}]
    store.create(classes=given)
    assert names(store).parents == {1: "Food", 2: "Food", 3: "Rent"}
    assert placed(store.ask("AddClass", {"name": "Other", "parent": "Car"})) == (
        "Car > Other",
        "Car",
    )
    assert placed(store.ask("AddClass", {"name": "CAR > Fuel"})) == ("CAR > Fuel", "Car")
    for taken in ({"name": "Shops"}, {"name": "Food > Other"}, {"name": "Fuel", "parent": "Car"}):
        with pytest.raises(ConflictError, match="is, or was"):
            store.ask("AddClass", taken)
    with pytest.raises(InvalidInputError, match="nobody could tell"):
        store.ask("ChangeClass", {"parent": "Unclassifiable"}, id=3)

    assert placed(store.ask("ChangeClass", {"parent": "Home"}, id=1)) == ("Home > Shops", "Home")
    assert placed(store.ask("ChangeClass", {"name": "Stores"}, id=1)) == ("Stores", "Home")
    assert placed(store.ask("ChangeClass", {"name": "Home > Flat"}, id=3)) == (
        "Home > Flat",
        "Home",
    )
    assert placed(store.ask("ChangeClass", {"parent": ""}, id=4)) == ("Car > Other", None)
    store.ask("MergeClass", {"into": 1}, id=5)
    now = names(store)
    said = ("food > shops", "shops", "home > shops", "home > stores", "fuel", "other", "rent")
    assert [now.ids[name] for name in said] == [1, 1, 1, 1, 1, 2, 3]
    assert now.parents == {1: "Home", 2: "Food", 3: "Home", 4: "Car > Other", 5: "Home"}


def test_a_list_of_one_level_stays_so_whatever_its_names_hold(store):
    store.create(classes=[{"name": "In > Out", "parent": ""}, {"name": "Rent"}])
    store.ask("AddClass", {"name": "Out > In"})
    store.ask("ChangeClass", {"name": "Rent > Flat"}, id=2)
    assert names(store).parents == {}
    assert placed(store.ask("ChangeClass", {"parent": "In"}, id=1)) == ("In > Out", "In")
