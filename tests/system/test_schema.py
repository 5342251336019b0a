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
from harness.embedded import environment

# These would end the project or the key under test, or make askless call a made-up address.
SPARED = (
    "erase_project|revoke_key|rotate_key|create_project|change_project"
    "|add_webhook|add_rule_system|change_rule_system"
)
ONLY_STORED = "create_project|change_project|add_webhook|add_rule_system|change_rule_system"


def fuzz(system, key, project, folder, *selection):
    (folder / "schemathesis.toml").write_text(
        f'[parameters]\n"path.project" = "{project.name}"\n"query.wait" = 0\n"body.wait" = 0\n'
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{system.url}/openapi.json", "--header", f"Authorization: Bearer {key}"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "examples,fuzzing", "--max-examples", "15", "--seed", "1"),
        *("--generation-database", "none", "--request-timeout", "90", *selection),
        *("--report-har-path", folder / "requests.har"),
    ]
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6_000:]
    return always_refused(
        system, json.loads((folder / "requests.har").read_bytes())["log"]["entries"]
    )


def always_refused(system, entries):
    refused, taken = set(), set()
    for path, methods in system.http().get("/openapi.json").json()["paths"].items():
        pattern = re.sub(r"{\w+}", "[^/]+", path)
        for entry in entries:
            operation = methods.get(entry["request"]["method"].lower())
            if operation and re.fullmatch(pattern, urlsplit(entry["request"]["url"]).path):
                (taken if entry["response"]["status"] < 300 else refused).add(
                    operation["operationId"]
                )
    assert taken
    return refused - taken


@pytest.mark.parametrize("role", ["admin", "annotator"])
def test_a_running_project(finished, tmp_path, role):
    new = NewKey(name="fuzz", role="admin", project=finished.name)
    if role == "admin":
        key, which = (
            finished.system.admin.create_key(new).key,
            ("--exclude-operation-id-regex", SPARED),
        )
    else:
        key, which = finished.ann.key, ("--include-tag-regex", "tasks|batches|records")
    assert fuzz(finished.system, key, finished, tmp_path, *which) == set()


def test_settings_of_a_project_that_never_starts(system, tmp_path):
    """A draft calls nobody, whatever addresses it is given."""
    draft = system.new_project(tmp_path, rows=20)
    assert not fuzz(
        system, system.key, draft, tmp_path, "--include-operation-id-regex", ONLY_STORED
    )
