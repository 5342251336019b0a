"""Episodes of falling quality: one webhook each, in the status and the metrics."""

import json

import pytest
from google.protobuf.json_format import MessageToJson
from prometheus_client import REGISTRY

from askless.domain.findings import Findings, PeriodAccuracy
from askless.v1 import serving_pb2
from askless.v1 import store_pb2 as pb
from askless_store.jobs.queue import params_of
from askless_store.monitoring.metrics import Gauges
from tests.store.conftest import NAME


@pytest.fixture
def watched(store):
    store.create(rules=True).round()
    store.ask("AddWebhook", {"url": "http://127.0.0.1:1/", "events": ["quality.dropped"]})
    return store


def traffic(**changes):
    tallies = [
        serving_pb2.Tally(signal=signal, rows=100, total=25, expected=0.1, change=change)
        for signal, change in ({"unseen": 0} | changes).items()
    ]
    return serving_pb2.Traffic(project=NAME, version=1, tallies=tallies)


def announced(store):
    return [json.loads(params_of(job).body)["data"]["signals"] for job in store.jobs("webhook")]


def add_import(store, first_item, items):
    store.stub.SubmitJob(pb.SubmitJobRequest(kind="import", project=NAME))
    staged = pb.StagedImport(name="b.csv", subfolder="0", first_item=first_item, items=items)
    store.finish("import", imports=[staged], result='{"files": []}')


def test_an_episode_is_announced_once_and_lasts_until_every_signal_is_down(watched):
    record = watched.stub.RecordTraffic
    record(traffic(unseen=0.6, unsure=-5))
    assert watched.status().decay is None
    record(traffic(unseen=0.6))
    record(traffic(unseen=-0.5, rule_1=1))
    status = watched.status()
    assert status.decay.signals == ["unseen", "disagreement"]
    assert status.decay.message in status.problems
    record(traffic(unseen=-0.5))
    assert watched.status().decay.signals == ["disagreement"]
    assert announced(watched) == [["unseen"]]

    gauges, labels = Gauges(watched.database), {"project": NAME}
    gauges.publish()
    assert REGISTRY.get_sample_value("askless_quality_dropped", labels) == 1
    own = labels | {"origin": "predictions"}
    assert REGISTRY.get_sample_value("askless_confidence", own) == 0.75
    assert REGISTRY.get_sample_value("askless_disagreement", own | {"source": "old"}) == 0.25
    (day,) = watched.ask("GetMonitoring").periods
    assert (day.rows, day.unseen.value, day.unseen.expected) == (400, 0.25, 0.1)

    watched.ask("RemoveRuleSystem", id=1)
    assert watched.status().decay is None
    record(traffic(unsure=2))
    assert announced(watched) == [["unseen"], ["confidence"]]
    watched.ask("EraseProject")
    gauges.publish()
    assert REGISTRY.get_sample_value("askless_confidence", own) is None


def test_small_imports_wait_for_each_other(watched):
    for first in (1000, 1150):
        assert not watched.jobs("watch")
        add_import(watched, first, 150)
    params = params_of(*watched.jobs("watch"))
    assert (params.start, params.stop) == (1000, 1300)
    watched.finish("watch", result=MessageToJson(traffic(unseen=1)))
    assert watched.status().decay.signals == ["unseen"]


def test_the_audit_raises_a_signal_by_its_last_look_or_by_a_plain_fall(watched):
    def is_raised(high, fallen, provisional):
        newest = PeriodAccuracy(
            **dict.fromkeys(("start", "end")),
            accuracy={"low": 0.3, "high": high},
            earlier={"low": 0.85, "high": 0.95},
            rows=500,
            audit_answers=20,
            fallen=fallen,
        )
        watched.ask("AddClass", {"name": f"{len(watched.ask('ListClasses').classes)}"})
        watched.round(findings=Findings(newest=newest, provisional=provisional).model_dump_json())
        return watched.status().decay is not None

    assert not is_raised(0.7, fallen=True, provisional=False)  # the first campaign
    add_import(watched, 1000, 10)
    watched.finish("prepare", count=100)
    assert not is_raised(0.9, fallen=True, provisional=True)
    assert is_raised(0.7, fallen=True, provisional=True)
    assert is_raised(1.0, fallen=False, provisional=True)  # the next month's first answers
    assert is_raised(0.9, fallen=True, provisional=False)
    assert not is_raised(1.0, fallen=False, provisional=False)
    assert announced(watched) == [["accuracy"]]
