import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from askless.errors import ConflictError, InvalidInputError
from askless.v1 import store_pb2 as pb
from askless_store.jobs.dispatch import Dispatcher
from askless_store.schema import Base

RULES = pb.RuleSystemRef(project="cards", id=1)


def set_budget(store, amount):
    store.ask("ChangeProject", {"budget": amount})


def test_a_round_past_the_budget_is_refused_whole(store):
    store.create(budget=3, rules=True)
    with pytest.raises(InvalidInputError, match="more than the budget"):
        store.round(range(3), lookups=[5])
    assert store.money() == (0, 0)
    assert store.ids() == []


def test_a_round_that_a_lower_budget_overtook_is_planned_again(store):
    store.create().round(range(8), meanwhile=lambda: set_budget(store, 2))
    assert store.money() == (0, 0)
    assert store.jobs("fit")


def test_the_budget_cannot_go_under_what_is_promised(store):
    store.create().round(range(8))
    store.ids(3)
    with pytest.raises(InvalidInputError, match="under 3"):
        set_budget(store, 2)
    assert store.money() == (0, 8)
    set_budget(store, 3)
    assert store.money() == (0, 3)


def test_tasks_are_buffered_while_a_round_runs(store):
    store.create(budget=100).round(range(40))
    assert not store.jobs("fit")
    store.ids(10)
    assert len(store.jobs("fit")) == 1
    assert pl.read_ipc(store.snapshot().open_tasks).height == 40
    assert len(store.ids(30)) == 30
    assert len(store.jobs("fit")) == 1


def test_with_no_buffer_a_round_waits_for_every_answer(store):
    store.create(buffer=0).round([0, 1])
    first, second = store.ids(2)
    store.answer(first)
    assert not store.jobs("fit")
    store.answer(second)
    assert store.jobs("fit")


def test_it_finishes_only_on_a_model_that_saw_everything_and_resumes_with_more_money(store):
    store.create(budget=1, buffer=0).round([0])
    (task,) = store.ids()
    store.answer(task)
    store.round(stop="budget", meanwhile=lambda: store.answer(task, "food"))
    assert store.lease().state == "waiting"
    store.round(stop="budget")
    assert (store.lease().state, store.status().stop_reason) == ("finished", "budget")
    assert store.status().model.sequence == 2
    set_budget(store, 2)
    store.round([1])
    assert store.lease().state == "working"


@pytest.mark.parametrize(("budget", "queued"), [(100, 3), (12, 0)])
def test_an_import_takes_queued_tasks_back_only_if_its_audit_needs_their_money(
    store, budget, queued
):
    store.create(budget=budget, options={"audit": 10}).round([0, 1, 2])
    store.stub.SubmitJob(pb.SubmitJobRequest(kind="import", project="cards"))
    store.finish("import", imports=[pb.StagedImport(subfolder="0", first_item=1_000, items=9)])
    assert store.status().queued_tasks == queued


def test_a_paused_project_buys_nothing(store):
    store.create().round([0], meanwhile=lambda: store.ask("PauseProject"))
    assert (store.money(), store.jobs()) == ((0, 0), [])
    store.ask("StartProject")
    assert store.jobs("fit")


def test_a_lookup_is_reserved_first_keeps_its_key_and_is_charged_once(store):
    store.create(rules=True).round(lookups=range(5))
    assert store.money() == (0, 0.5)
    batch = store.stub.NextLookups(RULES)
    assert store.stub.NextLookups(RULES) == batch
    batch.codes.extend([pb.Code(code="fuel"), pb.Code(), pb.Code(code="X9")])
    store.stub.RecordLookups(batch)
    store.stub.RecordLookups(batch)
    assert store.money() == (0.3, 0.2)  # The abstention is charged too.
    assert store.stub.NextLookups(RULES).key not in ("", batch.key)
    assert dict(store.status().rule_systems[0].unknown_codes) == {"X9": 1}
    assert not store.jobs("fit")  # People are not asked while the rules have yet to answer.


def test_a_new_version_voids_old_lookups_but_not_their_charges(store):
    store.create(rules=True).round(lookups=range(4))
    batch = store.stub.NextLookups(RULES)
    batch.codes.extend([pb.Code(code="fuel")] * 3)
    store.stub.RecordLookups(batch)
    store.ask("ChangeRuleSystem", {"version": "2"}, id=1)
    assert pl.read_ipc(store.snapshot().lookups).is_empty()
    assert store.money() == (0.3, 0)
    store.round(lookups=[0])
    assert list(store.stub.NextLookups(RULES).items) == [0]


def test_a_job_has_one_worker_and_a_lapsed_claim_changes_nothing(store, clock):
    store.create()
    stale = store.claim("fit")
    with pytest.raises(ConflictError):
        store.claim("fit")
    clock(60)
    Dispatcher(store.database).reclaim_lapsed()
    clock(5)
    store.finish("fit", model=pb.ModelVersion(method="default"))
    with pytest.raises(ConflictError):
        store.stub.FinishJob(pb.FinishJobRequest(claim=stale))
    assert len(store.ask("ListModels").models) == 1


def test_a_job_that_keeps_crashing_gives_up_visibly_until_the_next_start(store, clock):
    store.create()
    while store.jobs("fit")[0].state != "failed":
        store.stub.FailJob(pb.FailJobRequest(claim=store.claim("fit"), error="Out of memory"))
        clock(30)
    status = store.status()
    assert status.stuck
    assert "Fitting the model failed: Out of memory" in status.problems[0]
    store.ask("StartProject")
    store.round([0])
    assert not store.status().problems


def test_the_migrations_make_the_schema_that_the_code_uses(store):
    with store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_later_release_is_refused(store):
    with store.database.engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InvalidInputError, match="newer askless"):
        store.database.migrate()


@pytest.mark.parametrize(("budget", "largest"), [(500, 32), (3_000, 100)])
def test_rounds_grow_while_people_wait_but_stay_a_small_share_of_the_budget(store, budget, largest):
    store.create(budget=budget)
    vendor = store.annotator("vendor", max_open_leases=1_000)
    items, sizes = iter(range(1_000)), []
    for _ in range(9):
        sizes.append(store.snapshot().batch_size)
        store.round([next(items) for _ in range(sizes[-1])])
        store.lease(200, vendor)
    assert (sizes[0], sizes[-1], sorted(sizes)) == (32, largest, sizes)
