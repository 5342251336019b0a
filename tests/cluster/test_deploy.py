"""The images' package lists, the compose file and the Helm chart."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from askless.runtime.jobs.queues import QUEUE_OF
from askless.runtime.settings import Settings
from harness.compose import ROOT, SERVICES
from harness.servers import program
from tests.cluster.kubernetes import api_server

CHART = ROOT / "deploy/helm/askless"
REQUIRED = "image.repository=askless,existingSecret=secrets"
PLAIN = f"{REQUIRED},storage.existingClaim=files"
EVERYTHING = (
    f"{REQUIRED},storage.url=s3://bucket,storage.existingSecret=aws,tls.existingSecret=tls,"
    "keda.enabled=true,ingress.host=askless.example,ingress.tlsSecret=web,ingress.className=any,"
    "env.ASKLESS_ENCODER=none,services.trainer.nodeSelector.pool=gpu"
)
# KEDA's own schema is not at hand, so the server checks no more than a ScaledObject's metadata.
SCALED_OBJECTS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scaledobjects.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: ScaledObject, plural: scaledobjects}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
NAMESPACE = """
apiVersion: v1
kind: Namespace
metadata:
  name: bank
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def helm(values):
    where = ["--namespace=bank", "--kube-version=1.30.0"]
    return run(program("helm"), "template", "a", CHART, *where, "--set", values)


def rendered(values):
    """By kind, then by component."""
    done, objects = helm(values), {}
    assert done.returncode == 0, done.stderr
    for item in filter(None, yaml.safe_load_all(done.stdout)):
        objects.setdefault(item["kind"], {})[item["metadata"]["name"].removeprefix("a-")] = item
    return objects


def container(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


@pytest.fixture(scope="module")
def chart():
    return rendered(EVERYTHING)


def test_the_slim_list_is_the_full_one_without_learning():
    full, slim = (
        {re.match(r"[\w-]+", line)[0] for line in run(*command).stdout.splitlines()}
        for script in [(sys.executable, ROOT / "deploy/requirements.py")]
        for command in (script, (*script, "slim"))
    )
    assert {"fastapi", "sqlalchemy", "celery"} < slim < full
    assert {"torch", "sentence-transformers", "fasttext-community"} <= full - slim


def test_compose_needs_secrets_of_its_own_and_shows_only_the_gateway(tmp_path):
    secrets = tmp_path / ".env"

    def config(**variables):
        flags = ["--file", ROOT / "docker-compose.yml", "--project-directory", tmp_path]
        return run(program("docker-compose"), *flags, "config", "--format=json", env=variables)

    assert "run deploy/new-secrets.sh" in config().stderr
    assert run(ROOT / "deploy/new-secrets.sh", secrets).returncode == 0
    first = secrets.read_text()
    assert run(ROOT / "deploy/new-secrets.sh", secrets).returncode != 0
    assert secrets.read_text() == first and secrets.stat().st_mode & 0o077 == 0
    assert len(set(re.findall("=([0-9a-f]{48})$", first, re.M))) == 4

    services = json.loads(config().stdout)["services"]
    assert set(services) == {*SERVICES, "postgres", "redis"}
    published = {(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", [])}
    assert published == {("gateway", "127.0.0.1")}
    slim = {name for name in SERVICES if services[name]["build"]["target"] == "slim"}
    assert slim == {"gateway", "store", "rules"}
    store, postgres = (services[name]["environment"] for name in ("store", "postgres"))
    assert (
        "//{POSTGRES_USER}:{POSTGRES_PASSWORD}@".format(**postgres) in store["ASKLESS_DATABASE_URL"]
    )
    assert f":{services['redis']['command'][-1]}@" in store["ASKLESS_BROKER_URL"]
    assert services["trainer"]["environment"]["ASKLESS_QUEUES"] == ""

    with_gpu = json.loads(config(COMPOSE_PROFILES="gpu").stdout)["services"]
    queues = [
        with_gpu[name]["environment"]["ASKLESS_QUEUES"] for name in ("trainer", "trainer-gpu")
    ]
    assert queues == ["fitting", "training"]


@pytest.mark.slow
def test_a_real_api_server_takes_the_chart_at_the_restricted_level():
    def dry_run(text):
        strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        return server.kubectl("create", "--namespace=bank", *strictly, "-f-", input=text)

    texts = [helm(values).stdout for values in (PLAIN, f"{EVERYTHING},storage.existingSecret=")]
    with api_server() as server:
        assert server.kubectl("create", "-f-", input=f"{NAMESPACE}---{SCALED_OBJECTS}").stdout
        server.kubectl("wait", "--for=condition=established", "crd/scaledobjects.keda.sh")
        for text in texts:
            done = dry_run(text)
            assert done.returncode == 0, done.stderr
            assert done.stdout.count("(server dry run)") == text.count("\nkind: ") > 25
        as_root = dry_run(texts[0].replace("runAsNonRoot: true", "runAsNonRoot: false"))
        assert as_root.returncode and "PodSecurity" in as_root.stderr


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("existingSecret=s,storage.url=s3://b", "image.repository"),
        ("image.repository=r,storage.url=s3://b", "existingSecret"),
        (REQUIRED, "one of storage.url"),
        (f"{PLAIN},storage.url=s3://b", "one of storage.url"),
        (f"{REQUIRED},storage.url=/tmp/files", "must start with s3://"),
    ],
)
def test_the_chart_says_what_is_missing(values, message):
    assert message in helm(values).stderr


def test_the_charts_settings_are_real_and_its_secrets_are_references(chart):
    assert "Secret" not in chart
    served = set()
    for name, deployment in chart["Deployment"].items():
        own = container(deployment)
        served.add(own["args"][1])
        env = {item["name"].removeprefix("ASKLESS_").lower(): item for item in own["env"]}
        assert set(env) <= set(Settings.model_fields)
        secret = {setting for setting, item in env.items() if "valueFrom" in item}
        of_store = {"database_url", "admin_key"} if name == "store" else set()
        assert secret == {"broker_url", "service_token", *of_store}
        Settings(**{k: v["value"] for k, v in env.items() if k not in secret and "tls" not in k})
        for service in ("store", "scoring", "rules"):
            assert env[f"{service}_address"]["value"] == f"dns:///a-{service}:50051"
            assert chart["Service"][service]["spec"]["clusterIP"] == "None"
        assert own["image"].endswith("-slim") == (name in ("gateway", "store", "rules"))
        assert name in chart["PodDisruptionBudget"] and name in chart["NetworkPolicy"]
    assert served == set(SERVICES)
    assert list(chart["Ingress"]) == ["gateway"]
    assert container(chart["Job"]["migrate"])["args"] == ["migrate"]


def test_gpus_are_asked_for_only_while_something_trains(chart):
    deployments = chart["Deployment"]
    on_gpus = [n for n, d in deployments.items() if "nvidia.com/gpu" in str(container(d))]
    assert on_gpus == ["trainer"] and "replicas" not in deployments["trainer"]["spec"]
    scaled = chart["ScaledObject"]["trainer"]["spec"]
    assert scaled["minReplicaCount"] == 0
    gauge = scaled["triggers"][0]["metadata"]["valueLocation"]
    assert gauge == f'askless_live_jobs{{queue="{QUEUE_OF["encode"]}"}}'
    for name, kind in (("trainer", "encode"), ("fitter", "fit")):
        queue = {"name": "ASKLESS_QUEUES", "value": QUEUE_OF[kind]}
        assert queue in container(deployments[name])["env"]
    assert "rules" in chart["ScaledObject"] and "gateway" in chart["HorizontalPodAutoscaler"]

    without_keda = rendered(PLAIN)
    assert without_keda["Deployment"]["trainer"]["spec"]["replicas"] == 1
    assert set(without_keda["HorizontalPodAutoscaler"]) == {"gateway", "rules"}


def test_no_network_rule_admits_everybody():
    closed = f"{PLAIN},networkPolicy.metricsFrom=null,networkPolicy.gatewayFrom=null"
    policies = rendered(closed)["NetworkPolicy"]
    rules = [rule for policy in policies.values() for rule in policy["spec"].get("ingress") or []]
    assert len(rules) == 3 and all(rule["from"] for rule in rules)
    reach_postgres = {name for name, policy in policies.items() if "5432" in str(policy)}
    assert reach_postgres == {"store", "migrate"}


def test_a_role_can_be_reached_only_where_s3_has_no_key(chart):
    def on_port_80(objects):
        rules = objects["NetworkPolicy"]["trainer"]["spec"]["egress"]
        return [
            to["ipBlock"]["cidr"] for r in rules if {"port": 80} in r["ports"] for to in r["to"]
        ]

    assert "169.254.170.23/32" in on_port_80(rendered(f"{REQUIRED},storage.url=s3://b"))
    assert on_port_80(chart) == on_port_80(rendered(PLAIN)) == []


def test_the_migration_gets_what_the_store_needs_to_reach_its_database():
    objects = rendered(f"{PLAIN},env.PGSSLROOTCERT=/ca,networkPolicy.egress[0].ports[0].port=6432")
    assert {"name": "PGSSLROOTCERT", "value": "/ca"} in container(objects["Job"]["migrate"])["env"]
    assert {"ports": [{"port": 6432}]} in objects["NetworkPolicy"]["migrate"]["spec"]["egress"]


@pytest.mark.parametrize(
    ("system", "card", "outcome"),
    [
        ("Linux", "7.5, 580.65.06", "cuda"),
        ("Linux", "6.1, 580.65.06", "cpu"),
        ("Linux", "8.6, 550.54.14", "cpu"),
        ("Linux", "No devices were found", "cpu"),
        ("Darwin x86_64", "", "refused"),
    ],
)
def test_the_installer_takes_cuda_only_where_it_would_work(tmp_path, system, card, outcome):
    (programs := tmp_path / "bin").mkdir()
    for name, says in {"uname": system, "nvidia-smi": card, "pip": "$*"}.items():
        (programs / name).write_text(f'#!/bin/sh\necho "{says}"')
        (programs / name).chmod(0o700)
    done = run(ROOT / "scripts/install.sh", tmp_path, env={"PATH": f"{programs}:{os.defpath}"})
    assert outcome == ("refused" if done.returncode else "cpu" if "+cpu" in done.stdout else "cuda")


def test_the_docs_list_every_setting():
    listed = set(re.findall(r"^\| `ASKLESS_(\w+)`", (ROOT / "docs/install.md").read_text(), re.M))
    assert listed == {name.upper() for name in Settings.model_fields} | {"URL", "KEY"}
