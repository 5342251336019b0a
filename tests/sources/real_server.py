"""A real chat server with a model that is too small to classify.

Its name keeps it out of the suite, as it downloads the model and takes minutes:

    pip install accelerate
    pytest -s tests/sources/real_server.py
"""

import os
import sys
from pathlib import Path

import httpx

from harness.servers import LOOPBACK, Server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class TransformersServe(Server):
    def command(self):
        program = Path(sys.executable).with_name("transformers")
        place = ("--host", LOOPBACK, "--port", str(self.port))
        return [program, "serve", MODEL, *place, "--device", "cpu", "--dtype", "float32"]

    def environment(self):
        return os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}

    def ping(self):
        httpx.get(f"http://{LOOPBACK}:{self.port}/health", trust_env=False).raise_for_status()


def test_a_useless_model_is_dropped_after_a_few_calls(system, tmp_path):
    with TransformersServe() as server:
        spec = {
            "kind": "language_model",
            "url": f"http://{LOOPBACK}:{server.port}/v1",
            "model": MODEL,
            "in_house": True,
            "concurrency": 1,  # It answers one request at a time.
            "timeout": 300,
        }
        sources = [{"name": "small", "spec": spec}]
        project = system.new_project(tmp_path, rows=2_000, budget=120, rule_systems=sources)
        ann = project.annotator()
        project.admin.start()
        project.work(ann, seconds=3_600)
        requests = server.log.read_text().count("/chat/completions")
    status = project.admin.status()
    model = status.rule_systems[0]
    print(f"{requests} requests for {status.groups} groups; {model.lookups} were charged.")
    assert model.input_tokens > model.output_tokens > 0
    assert 0 < model.lookups <= requests < status.groups / 5
    assert model.spent < 0.01 * status.budget
