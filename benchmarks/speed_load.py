"""Twenty annotators against a server on this machine, for a bounded time."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

ANNOTATORS = 20


class Caller:
    """The standard library's client, as the load shares its cores with the server."""

    def __init__(self, port, authorization):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.headers = {"Authorization": authorization, "Content-Type": "application/json"}
        self.seconds = []

    def __call__(self, method, path, body=None):
        started = time.perf_counter()
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        self.seconds.append(time.perf_counter() - started)
        assert reply.status < 300, (path, reply.status, content[:300])
        return json.loads(content) if content[:1] in b"[{" else content


@dataclass
class Load:
    tasks_a_second: float
    p99_ms: float

    def __str__(self):
        return f"{self.tasks_a_second:,.1f} tasks a second, p99 {self.p99_ms:,.0f} ms"


def run_load(callers, work_once, seconds):
    """`work_once(caller)` takes and answers some tasks, and returns how many."""
    started = time.perf_counter()

    def work(caller):
        caller.connection.close()  # The server may have dropped it while it was idle.
        caller.seconds.clear()
        done = 0
        while time.perf_counter() - started < seconds:
            done += work_once(caller)
        return done

    with ThreadPoolExecutor(len(callers)) as pool:
        done = sum(pool.map(work, callers))
    every = [one for caller in callers for one in caller.seconds]
    return Load(done / (time.perf_counter() - started), np.percentile(every, 99) * 1000)


def lease_and_answer(project, count, label_of):
    def work_once(call):
        tasks = call("POST", f"/v1/projects/{project}/leases", {"count": count})["tasks"]
        if not tasks:
            time.sleep(0.25)
            return 0
        answers = [{"task": task["id"], "label": label_of(task["fields"]["id"])} for task in tasks]
        results = call("POST", f"/v1/projects/{project}/answers", {"answers": answers})["results"]
        return sum(result["status"] == "accepted" for result in results)

    return work_once
