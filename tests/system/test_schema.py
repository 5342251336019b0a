"""Requests made up from the OpenAPI description never cause a server error.

A request that is refused tests little, so each operation must also succeed at least once.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from askless.api.access import NewKey
from askless.synthetic import generate
from harness.embedded import environment
from tests.system.conftest import KEYWORDS

# These would end the project, rows or key under test, or make askless call a made-up address.
SPARED = (
    "erase_project|remove_import|revoke_key|rotate_key|create_project|change_project"
    "|add_webhook|add_rule_system|change_rule_system|copy_project"
)
# No made-up request can satisfy these: they need a real file or account, or another's key.
NEEDS_MORE = {
    *("import_files", "upload_batch", "read_keyword_table", "erase_account", "readmit_account"),
    *("read_class_list", "remove_webhook", "list_system_events"),
}
ANNOTATORS = "lease|send_answers|batch"
ONLY_STORED = "create_project|change_project|add_webhook|add_rule_system|change_rule_system"


def fuzz(system, key, project, folder, chosen, known=()):
    """Returns the operations that refused every request. `known` are values for some of them."""
    # The fuzzer never hears of the other operations, so no setting of its own can let them in.
    description = system.http().get("/openapi.json").json()
    description["paths"] = {
        path: {method: own for method, own in methods.items() if chosen(own["operationId"])}
        for path, methods in description["paths"].items()
    }
    # Left out, `wait` is half a minute for a batch.
    no_waiting = {"required": ["wait"], "examples": [{"count": 2, "wait": 0}]}
    description["components"]["schemas"]["BatchRequest"] |= no_waiting
    (folder / "openapi.json").write_text(json.dumps(description))
    settings = f'[parameters]\n"path.project" = "{project.name}"\n'
    settings += '"query.wait" = 0\n"body.wait" = 0\n'
    for operations, place, value in known:
        settings += f'[[operations]]\ninclude-operation-id-regex = "^({operations})$"\n'
        settings += f'parameters = {{ "{place}" = {json.dumps(value)} }}\n'
    (folder / "schemathesis.toml").write_text(settings)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("run", "openapi.json", "--url", system.url, "--header", f"Authorization: Bearer {key}"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "examples,fuzzing", "--max-examples", "8", "--seed", "1"),
        *("--generation-database", "none", "--request-timeout", "90"),
        *("--report-har-path", folder / "requests.har"),
    ]
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6_000:]
    entries = json.loads((folder / "requests.har").read_bytes())["log"]["entries"]
    return always_refused(description, entries)


def always_refused(description, entries):
    refused, taken = set(), set()
    for path, methods in description["paths"].items():
        pattern = re.sub(r"{\w+}", "[^/]+", path)
        for entry in entries:
            operation = methods.get(entry["request"]["method"].lower())
            if operation and re.fullmatch(pattern, urlsplit(entry["request"]["url"]).path):
                (taken if entry["response"]["status"] < 300 else refused).add(
                    operation["operationId"]
                )
    assert taken
    return refused - taken


@pytest.mark.slow
def test_an_admin_of_a_running_project(finished, tmp_path):
    system, admin, http = finished.system, finished.admin, finished.system.http()
    key = system.admin.create_key(NewKey(name="fuzz", role="admin", project=finished.name))
    whose, content = {"project": finished.name}, finished.file.read_bytes()
    upload = http.post("/v1/uploads", params=whose, content=content).json()["id"]
    export = http.post(f"{finished.path}/exports", json={}).json()["id"]
    http.get(f"/v1/jobs/{export}", params={"wait": 60})
    finished.annotator("leaver")
    admin.correct(0, "Cash")
    known = [
        ("inspect_file|predict_file", "body.upload", upload),
        ("get_job|download_file", "path.id", export),
        ("create_key", "body.project", finished.name),
        ("create_link", "path.id", key.id),
        ("change_annotator|revoke_links", "path.name", "ann"),
        ("remove_annotator", "path.name", "leaver"),
        ("measure_model", "path.id", admin.models()[0].version),
        ("correct_item", "body.label", "Cash"),
        ("correct_item|withdraw_correction", "path.item", 0),
        ("list_pushes", "path.id", admin.imports()[0].id),
        ("merge_class", "path.id", 5),
        ("reread_import", "path.id", admin.imports()[0].id),
        ("pin_model", "body.version", admin.models()[0].version),
    ]
    spared = re.compile(f"{SPARED}|{ANNOTATORS}")
    refused = fuzz(system, key.key, finished, tmp_path, lambda name: not spared.search(name), known)
    # Whether a version can be measured depends on the items that the fuzzing has just pushed.
    assert refused - {"measure_model"} <= NEEDS_MORE


@pytest.mark.slow
def test_an_annotator(system, tmp_path):
    project = system.new_project(tmp_path, budget=300)
    ann = project.annotator(max_open_leases=1_000)
    project.admin.start()
    project.tasks(ann, 1)
    own = re.compile(f"{ANNOTATORS}|list_charges|get_statement").search
    assert fuzz(system, ann.key, project, tmp_path, own) <= NEEDS_MORE


@pytest.mark.slow
def test_settings_of_a_project_that_never_starts(system, tmp_path):
    """A draft calls nobody, whatever addresses it is given."""
    rows = generate(20, seed=1).rename({"rule": "category"})
    draft = system.new_project(tmp_path, truth=rows, rule_systems=[{"name": "a", "spec": KEYWORDS}])
    assert fuzz(system, system.key, draft, tmp_path, re.compile(ONLY_STORED).search) == set()
