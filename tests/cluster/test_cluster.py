"""One campaign on two replicas of each service, with PostgreSQL, Redis and S3.

The tests look at what it left behind, and the last one stops it.
"""

import base64
import json
import signal
from collections import defaultdict
from types import SimpleNamespace

import grpc
import polars as pl
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from askless.api.predictions import Item
from askless.runtime.jobs.queues import QUEUE_OF
from askless.synthetic import generate
from harness.compose import SERVICES, Cluster
from harness.embedded import Embedded, environment, eventually, run_cli
from harness.rule_server import RuleServer
from harness.servers import LOOPBACK, use_s3
from harness.wiretap import tapped

MARK = "ZEBRAQUOKKA"
RULE_SECRET = "Bearer rule-secret-4711"
REQUEST_ID = "one-request-id"


@pytest.fixture(scope="module")
def run(tmp_path_factory, postgres_server, redis_server, s3_server):
    folder = tmp_path_factory.mktemp("cluster")
    truth = generate(400, seed=1).with_columns(text=pl.col("text") + f" {MARK}")
    rules = dict(truth.select("id", "rule").iter_rows())
    # The GPU profile's trainer runs here without a GPU, which it needs only for speed.
    replicas = dict.fromkeys(SERVICES, 2) | {"trainer-gpu": 1}
    messages = []
    redis_server.client().flushall()
    with pytest.MonkeyPatch.context() as patch:
        storage = use_s3(s3_server, patch)
        cluster = Cluster(
            folder,
            postgres_server.new_database(),
            redis_server.url,
            replicas,
            {"COMPOSE_PROFILES": "gpu"},
            storage_url=storage,
        )
        with (
            tapped(redis_server.url, lambda _, text: messages.append(text)),
            RuleServer(lambda item: rules.get(item["id"])) as bank,
            cluster,
        ):
            spec = {"kind": "http", "url": bank.url, "auth_secret": RULE_SECRET}
            project = cluster.new_project(
                folder,
                truth=truth,
                budget=40,
                options={"batch_size": 16},
                rule_systems=[{"name": "legacy", "spec": spec}],
            )
            cluster.url = cluster.urls[1]
            annotator = project.annotator()
            bank.mode = "500"  # Its error quotes the transactions.
            with cluster.http() as http:
                started = http.post(f"{project.path}/start", headers={"X-Request-Id": REQUEST_ID})
                assert started.is_success
            asked = project.work(SimpleNamespace(**_healing(annotator, bank)))
            secrets = [cluster.key, cluster.token, annotator.key, RULE_SECRET.split()[1]]
            secrets += [server.password for server in (postgres_server, redis_server, s3_server)]
            yield SimpleNamespace(
                cluster=cluster,
                project=project,
                asked=asked,
                billed=bank.lookups,
                bank=bank,
                messages=messages,
                secrets=secrets,
            )


def _healing(annotator, bank):
    """An annotator, in whose first wait after a failed lookup the rule system recovers."""

    def lease(*arguments, **options):
        if bank.requests:
            bank.mode = "ok"
        return annotator.lease(*arguments, **options)

    return {"lease": lease, "answer": annotator.answer}


def samples(replica):
    families = text_string_to_metric_families(replica.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def test_the_bill_is_what_the_annotator_and_the_rule_system_counted(run):
    status = run.project.settled()
    assert status.state == "finished" and not status.problems
    assert run.asked and run.billed
    assert status.spent == pytest.approx(len(run.asked) + 0.1 * run.billed)
    assert status.spent <= 40


def test_either_gateway_exports_and_predicts(run, tmp_path):
    for number, url in enumerate(run.cluster.urls):
        run.cluster.url = url
        run.project.admin.export(tmp_path / f"{number}.csv")
        labels = pl.read_csv(tmp_path / f"{number}.csv").join(run.project.truth, on="id")
        answered = labels.filter(pl.col("id").is_in(run.asked))
        assert len(labels) == 400 and answered["predicted_label"].equals(answered["label"])
        item = Item(text=answered["text"][0], amount=answered["amount"][0])
        assert len(run.project.admin.predict([item]).predictions) == 1


def test_calls_are_spread_over_both_stores(run):
    for store in run.cluster.of("store"):
        assert any(sample.labels.get("method") == "LeaseTasks" for sample in samples(store))


def test_only_the_gpu_profiles_trainer_takes_the_training_queue(run):
    def kinds(service):
        records = [record for replica in run.cluster.of(service) for record in replica.records()]
        return {record["kind"] for record in records if record["message"] == "job"}

    assert kinds("trainer-gpu") == {"prepare", "encode"}
    assert kinds("trainer") == {"fit"}


def test_one_request_id_goes_through_http_grpc_and_celery(run):
    seen = defaultdict(set)
    for replica in run.cluster.replicas:
        for record in replica.records():
            if record["request_id"] == REQUEST_ID:
                seen[replica.service].add(record.get("kind") or record.get("method"))
    assert seen["gateway"] == {"POST"}
    assert {"StartProject", "FinishJob"} <= seen["store"]
    assert "prepare" in seen["trainer-gpu"] and "route" in seen["routing"]


def test_metrics_count_requests_jobs_and_queues(run):
    names = {sample.name for replica in run.cluster.replicas for sample in samples(replica)}
    assert {f"askless_{kind}_seconds_count" for kind in ("http", "rpc", "job")} <= names
    live = [s for s in samples(run.cluster.of("store")[0]) if s.name == "askless_live_jobs"]
    assert {sample.labels["queue"] for sample in live} == set(QUEUE_OF.values())


def test_grpc_servers_answer_health_checks(run):
    for service in ("store", "scoring", "rules"):
        address = f"{LOOPBACK}:{run.cluster.of(service)[0].port}"
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 10)
        assert reply.status == reply.SERVING


def test_no_text_or_secret_is_in_logs_metrics_or_messages(run, tmp_path):
    (tmp_path / "broken.csv").write_text(f"text,amount\n{MARK},{MARK}\n")
    with pytest.raises(Exception, match="amount"):
        run.project.admin.import_files([tmp_path / "broken.csv"])
    with run.cluster.http() as http:
        assert http.get(f"/v1/projects/{MARK}?q={MARK}").is_client_error
    assert MARK in run.bank.requests[0].items[0]["text"] and run.bank.requests[0].mode == "500"

    bodies = [base64.b64decode(json.loads(text)["body"]).decode() for text in run.messages]
    assert len(bodies) > 10
    places = {"messages": "".join(run.messages + bodies)}
    for replica in run.cluster.replicas:
        places[replica.log.name] = replica.log.read_text() + replica.get("/metrics").text
    for name, text in places.items():
        for secret in (MARK, MARK.lower(), *run.secrets):
            assert secret not in text, name


def test_the_slim_services_never_load_torch(run):
    with_torch = {
        replica.service
        for replica in run.cluster.replicas
        if any(
            "libtorch" in part.path for part in psutil.Process(replica.process.pid).memory_maps()
        )
    }
    assert "trainer" in with_torch
    assert not with_torch & {"gateway", "store", "rules"}


@pytest.mark.slow
def test_a_project_moves_to_a_laptop_and_into_another_cluster(run, tmp_path, postgres_url, s3):
    """A backup from PostgreSQL and S3 opens embedded, and that one's opens in a cluster."""

    def labels_and_ledger(system):
        project = system.admin.project(run.project.name)
        project.export(tmp_path / "labels.csv")
        return (tmp_path / "labels.csv").read_text(), list(project.ledger())

    before = labels_and_ledger(run.cluster)
    run_cli("backup", tmp_path / "first", env=run.cluster.of("store")[0].env)
    run_cli("restore", tmp_path / "first", "--data", tmp_path / "laptop")
    with Embedded(tmp_path / "laptop") as laptop:
        assert labels_and_ledger(laptop) == before
        laptop.cli("backup", tmp_path / "second")

    env = environment(database_url=postgres_url, storage_url=s3, data=tmp_path / "operator")
    run_cli("restore", tmp_path / "second", env=env)
    broker = run.cluster.places["broker_url"].removesuffix("/0") + "/1"
    parts = dict.fromkeys(("store", "gateway", "scoring"), 1)
    with Cluster(tmp_path, postgres_url, broker, parts, storage_url=s3) as second:
        assert labels_and_ledger(second) == before


def test_sigterm_stops_every_service_cleanly(run):
    for replica in run.cluster.replicas:
        replica.process.send_signal(signal.SIGTERM)
    for replica in run.cluster.replicas:
        eventually(lambda r=replica: r.process.poll() is not None, 20)
        assert replica.process.returncode == 0
        records = replica.records()
        assert "stopped" in [record["message"] for record in records]
        assert not [record for record in records if record["levelname"] == "ERROR"]
