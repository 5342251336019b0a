"""The store alone, over gRPC, on each database. The test plays the other services."""

import json
import tempfile
import time
from contextlib import contextmanager

import pytest
from sqlalchemy import select

from askless.api.people import Leases
from askless.runtime.rpc.clients import store_client
from askless.runtime.rpc.server import serving
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb
from askless_store import registry
from askless_store.database import Database, load_nouns
from askless_store.handlers import handlers
from askless_store.jobs.tables import Job
from askless_store.service import STORE

NAME = "cards"
REMOTE = {"kind": "http", "url": "http://127.0.0.1:1/", "batch_size": 3}

load_nouns()
OPERATIONS = {method: operation for method, (operation, _) in registry.OPERATIONS.items()}
REPLIES = {method: operation.__annotations__["return"] for method, operation in OPERATIONS.items()}


class Bench:
    def __init__(self, database, stub):
        self.database, self.stub = database, stub

    def ask(self, method, body=None, annotator=None, **path):
        """Call the store as the gateway does, and return the document that comes back."""
        caller = pb.Principal(key="test", role="admin", annotator=annotator)
        call = pb.Call(caller=caller, project=NAME, body=json.dumps(body or {}), **path)
        reply = getattr(self.stub, method)(call)
        if isinstance(reply, pb.Leased):
            return Leases.model_validate_json(reply.leases)
        return (
            REPLIES[method].model_validate_json(reply.json)
            if isinstance(reply, pb.Document)
            else None
        )

    def create(self, budget=10, rules=False, **settings):
        """A running project of 1,000 items with one annotator, number 1, about to fit."""
        new = {
            "name": NAME,
            "budget": budget,
            "classes": [{"name": name} for name in ("fuel", "food", "rent")],
            "rule_systems": [{"name": "old", "spec": REMOTE}] if rules else [],
            "options": {"audit": 0},
        }
        self.ask("CreateProject", new | settings)
        self.stub.SubmitJob(pb.SubmitJobRequest(kind="import", project=NAME))
        staged = pb.StagedImport(name="a.csv", subfolder="0", items=1_000, has_accounts=True)
        self.finish("import", imports=[staged])
        self.annotator("ann")
        self.ask("StartProject")
        self.finish("prepare", count=100)
        self.finish("encode")
        return self

    def annotator(self, name, **settings):
        """Returns its number."""
        self.ask("AddAnnotator", {"name": name, **settings})
        return len(self.ask("ListAnnotators").annotators)

    def jobs(self, kind=None):
        with self.database.reading() as db:
            rows = db.scalars(select(Job).where(Job.state != "done").order_by(Job.id)).all()
        return [row for row in rows if kind in (None, row.kind)]

    def claim(self, kind):
        job = self.stub.ClaimJob(pb.JobRef(id=self.jobs(kind)[0].token))
        return pb.Claim(id=job.id, attempt=job.attempt)

    def finish(self, kind, **output):
        if kind == "import":
            output["result"] = json.dumps({"files": [{}]})
        request = pb.FinishJobRequest(claim=self.claim(kind), output=pb.JobOutput(**output))
        self.stub.FinishJob(request)

    def snapshot(self):
        return self.stub.GetSnapshot(pb.SnapshotRequest(project=NAME))

    def round(self, tasks=(), lookups=(), meanwhile=None, findings="{}", stop=None, **task):
        """Run the round that is due, proposing tasks and lookups for these items."""
        seen = self.snapshot()
        self.finish("fit", model=pb.ModelVersion(method="default", sequence=seen.sequence))
        self.finish("rank")
        if meanwhile:
            meanwhile()
        task = {"annotator": 1, "purpose": "learn", "text": "SHOP", "fields": "{}"} | task
        proposal = pb.Proposal(
            tasks=[pb.ProposedTask(item=item, item_id=str(item), **task) for item in tasks],
            lookups=[pb.ProposedLookup(item=i, item_id=str(i), rule_system=1) for i in lookups],
            stop=stop,
            findings=findings,
            memo="{}",
            next_item=seen.manifest.next_item,
        )
        self.finish("route", proposal=proposal)
        if self.jobs("measure"):
            self.finish("measure", result="{}")

    def lease(self, count=1, annotator=1, idempotency_key="", **options):
        return self.ask("LeaseTasks", {"count": count, **options}, annotator, name=idempotency_key)

    def ids(self, count=1, annotator=1, **options):
        return [task.id for task in self.lease(count, annotator, **options).tasks]

    def answer(self, task, label="fuel", annotator=1, **options):
        kind = label if label in ("skip", "undo", "cannot_tell") else "class"
        answer = {"task": task, "kind": kind, "label": label * (kind == "class"), **options}
        return self.ask("RecordAnswers", {"answers": [answer]}, annotator).results[0]

    def status(self):
        return self.ask("GetStatus")

    def money(self):
        """Spent and reserved, after checking the first against the ledger."""
        status = self.status()
        assert self.ask("GetStatement").total == status.spent
        assert status.spent + status.reserved <= status.budget
        return status.spent, status.reserved


@contextmanager
def open_store(**settings):
    with tempfile.TemporaryDirectory() as sockets:
        settings = Settings(store_address=f"unix:{sockets}/store", **settings)
        database = Database(settings)
        database.migrate()
        with serving(settings, settings.store_address, STORE, handlers(database)):
            yield Bench(database, store_client(settings))
        database.engine.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    with open_store(data=tmp_path, database_url=url) as bench:
        yield bench


@pytest.fixture
def clock(monkeypatch):
    """`clock(seconds)` moves the store's time on."""
    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + sum(ahead))
    return ahead.append
