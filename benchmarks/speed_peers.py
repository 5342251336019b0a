"""The alternatives that `benchmarks.speed` is measured against."""

import os
import secrets
import socket
import sqlite3
import subprocess
import time
from contextlib import closing

import fasttext
import polars as pl

from benchmarks.speed_load import ANNOTATORS, Caller, run_load
from harness.embedded import eventually
from harness.servers import free_port

# Label Studio would otherwise report its use and look for updates.
OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


def fasttext_rows_a_second(rows, scratch):
    """A supervised model with the default settings, on texts that are already in memory."""
    lines = pl.format("__label__{} {}", pl.col("label").str.replace_all(" ", "_"), "text")
    (scratch / "train.txt").write_text("\n".join(rows.head(5_000).select(lines).to_series()))
    model = fasttext.train_supervised(str(scratch / "train.txt"), verbose=0, thread=2)
    texts = rows["text"].to_list()
    started = time.perf_counter()
    model.predict(texts)
    return len(texts) / (time.perf_counter() - started)


def label_studio(program, rows, scratch, seconds):
    """Its default set-up (SQLite), with 2,000 tasks and a user for each client."""
    port, token, data = free_port(), secrets.token_hex(20), scratch / "label-studio"
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "-p", str(port)]
    command += ["--data-dir", data, "--user-token", token, "--enable-legacy-api-token"]
    command += ["--username", "admin@example.com", "--password", secrets.token_hex(8)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | OFFLINE, **quiet) as server:
        try:
            eventually(lambda: _listens(port), 400)
            project = _fill(Caller(port, f"Token {token}"), rows.head(2_000))
            with closing(sqlite3.connect(data / "label_studio.sqlite3")) as database, database:
                database.execute("UPDATE htx_user SET active_organization_id = 1")
                tokens = [key for (key,) in database.execute("SELECT key FROM authtoken_token")]
            callers = [Caller(port, f"Token {key}") for key in tokens if key != token]
            return run_load(callers, lambda call: _next_and_submit(call, project), seconds)
        finally:
            server.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _fill(admin, rows):
    choices = "".join(f'<Choice value="{label}"/>' for label in rows["label"].unique())
    layout = (
        '<View><Text name="text" value="$text"/>'
        f'<Choices name="label" toName="text">{choices}</Choices></View>'
    )
    project = admin("POST", "/api/projects/", {"title": "speed", "label_config": layout})["id"]
    admin("POST", f"/api/projects/{project}/import", rows.select("text", "label").to_dicts())
    for number in range(ANNOTATORS):
        admin("POST", "/api/users/", {"email": f"a{number}@example.com", "username": f"a{number}"})
    return project


def _next_and_submit(call, project):
    try:
        task = call("GET", f"/api/projects/{project}/next/")
        value = {"choices": [task["data"]["label"]]}
        result = {"from_name": "label", "to_name": "text", "type": "choices", "value": value}
        call("POST", f"/api/tasks/{task['id']}/annotations/", {"result": [result]})
    except AssertionError:  # Under this load its database is sometimes locked.
        return 0
    return 1
