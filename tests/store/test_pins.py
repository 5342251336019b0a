import pytest

from askless.errors import ConflictError


def fit_versions(store, count):
    for _ in range(count):
        store.round()
        store.ask("AddClass", {"name": f"class {len(store.ask('ListClasses').classes)}"})


def pin(store, *versions):
    for version in versions:
        store.ask("PinModel", {"version": version})


def rolled_back(store):
    return next(model.version for model in store.ask("RollBackModel").models if model.pinned)


def test_rollback_undoes_one_pin_at_a_time_and_pinned_versions_are_kept(store):
    fit_versions(store.create(), 4)
    pin(store, 2, 1, 4, 4, 1, None)
    fit_versions(store, 11)
    assert [model.version for model in store.ask("ListModels").models][9:] == [6, 4, 2, 1]
    assert [rolled_back(store) for _ in range(2)] == [1, 4]
    pin(store, 15)
    assert [rolled_back(store) for _ in range(3)] == [4, 1, 2]
    with pytest.raises(ConflictError, match="No version was pinned before version 2"):
        rolled_back(store)


def test_a_project_that_never_pinned_rolls_back_to_the_version_before(store):
    fit_versions(store.create(), 1)
    with pytest.raises(ConflictError, match="no earlier model version"):
        rolled_back(store)
    fit_versions(store, 2)
    assert rolled_back(store) == 2
