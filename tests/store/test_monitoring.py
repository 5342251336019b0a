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
        watched.stub.SubmitJob(pb.SubmitJobRequest(kind="import", project=NAME))
        staged = pb.StagedImport(name="b.csv", subfolder="0", first_item=first, items=150)
        watched.finish("import", imports=[staged], result='{"files": []}')
    params = params_of(*watched.jobs("watch"))
    assert (params.start, params.stop) == (1000, 1300)
    watched.finish("watch", result=MessageToJson(traffic(unseen=1)))
    assert watched.status().decay.signals == ["unseen"]


def test_a_fall_in_the_audit_stands_until_the_newest_answers_look_right(watched):
    for low, high, fallen, raised in (
        (0.3, 0.7, True, True),
        (0.29, 1.0, False, True),  # the next month's first three answers
        (0.3, 0.7, True, True),
        (0.83, 1.0, False, False),
    ):
        newest = PeriodAccuracy(
            **dict.fromkeys(("start", "end")),
            accuracy={"low": low, "high": high},
            earlier={"low": 0.85, "high": 0.95},
            rows=500,
            audit_answers=20,
            fallen=fallen,
        )
        watched.ask("AddClass", {"name": f"{len(watched.ask('ListClasses').classes)}"})
        watched.round(findings=Findings(newest=newest).model_dump_json())
        assert (watched.status().decay is not None) == raised
    assert announced(watched) == [["accuracy"]]
