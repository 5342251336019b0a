"""The clients of the fault run: simulated annotators, and a lead who starts project after project.

Each keeps its own records, by which the run is judged.
"""

import random
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

import httpx

from askless.api.people import NewAnnotator
from askless.api.webhooks import NewWebhook
from askless.synthetic import generate

ANNOTATORS = 20
LOOKUP_PRICE = 0.1
BUFFER = 24
_ROWS = 600
_SPARES = 3
_LEASE_SECONDS = 300
_ABANDONED_SHARE, _ABANDONED_LEASE_SECONDS = 0.05, 2


class OverError(Exception):
    """The run has ended, and so does whoever was still trying."""


@dataclass
class Hold:
    """One lease, from its arrival until its answer was sent or its time was up."""

    annotator: int
    task: str
    item: str
    since: float
    until: float
    label: str | None = None
    replies: list[dict] = field(default_factory=list)
    acknowledged_at: float | None = None


@dataclass
class Campaign:
    project: object
    budget: float
    keys: list[str]
    started: bool = False
    holds: list[Hold] = field(default_factory=list)
    statuses: list[dict] = field(default_factory=list)  # as the lead saw them, with the time

    @property
    def finished(self):
        return bool(self.statuses) and self.statuses[-1]["state"] == "finished"


class Clients:
    def __init__(self, cluster, seed, budget, thinking):
        self.cluster, self.seed, self.budget, self.thinking = cluster, seed, budget, thinking
        self.campaigns: list[Campaign] = []
        self.rule_labels: dict[str, str | None] = {}
        self.repeating = False  # Send every request twice.
        self.refusals: Counter[int] = Counter()
        self.errors: list[BaseException] = []
        self.at_work, self._over = threading.Event(), threading.Event()
        self._http = httpx.Client(verify=False, timeout=15, trust_env=False)

    def keep_spares(self, rule_system, receivers):
        """Set projects up while all is well, for when the present one finishes."""
        while sum(not campaign.started for campaign in self.campaigns) < _SPARES:
            truth = generate(_ROWS, seed=self.seed * 1_000 + len(self.campaigns))
            self.rule_labels.update(truth.select("id", "rule").iter_rows())
            project = self.cluster.new_project(
                self.cluster.folder,
                truth=truth,
                budget=self.budget,
                options={"batch_size": 16, "seed": self.seed},
                buffer=BUFFER,
                rule_systems=[{"name": "legacy", "spec": rule_system, "price": LOOKUP_PRICE}],
            )
            # Nobody checks an expert, so an item has one task, and two holders of it are a fault.
            people = [NewAnnotator(name=f"a{n}", expert=True) for n in range(ANNOTATORS)]
            keys = [project.admin.add_annotator(new).key for new in people]
            for url in receivers:
                project.admin.add_webhook(NewWebhook(url=url))
            self.campaigns.append(Campaign(project, self.budget, keys))

    def drop_spares(self):
        self.campaigns = [campaign for campaign in self.campaigns if campaign.started]

    @contextmanager
    def running(self):
        jobs = [(self._lead, 0), *((self._annotate, n) for n in range(ANNOTATORS))]
        threads = [threading.Thread(target=self._guard, args=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            self._over.set()
            for thread in threads:
                thread.join()

    def current(self):
        return next((campaign for campaign in self.campaigns if not campaign.finished), None)

    def _guard(self, job, number):
        try:
            with suppress(OverError):
                job(number, random.Random(f"{self.seed} {number}"))
        except Exception as error:
            self.errors.append(error)

    def _lead(self, _, rng):
        while True:
            if campaign := self.current():
                path, key = campaign.project.path, self.cluster.key
                if not campaign.started:  # Only once, as `start` also retries failed jobs.
                    campaign.started = True
                    self._persist(rng, "POST", f"{path}/start", key)
                asked_at = time.time()
                status = self._persist(rng, "GET", f"{path}/status", key)
                campaign.statuses.append(status | {"asked_at": asked_at, "at": time.time()})
            self._sleep(0.5)

    def _annotate(self, number, rng):
        while True:
            self._sleep(rng.uniform(0.5, 1.5) * self.thinking)
            if self.at_work.is_set() and (campaign := self.current()):
                self._take_a_task(campaign, number, rng)

    def _take_a_task(self, campaign, number, rng):
        project, key = campaign.project, campaign.keys[number]
        abandons = rng.random() < _ABANDONED_SHARE
        body = {
            "count": 1,
            "lease_seconds": _ABANDONED_LEASE_SECONDS if abandons else _LEASE_SECONDS,
        }
        once = {"Idempotency-Key": f"{rng.getrandbits(64):x}"}
        replies = self._deliver(rng, f"{project.path}/leases", key, body, once)
        # A repeat that brought another task would leave it unanswered, and the project unfinished.
        for task in next((reply["tasks"] for reply in replies if reply["tasks"]), []):
            ends = datetime.fromisoformat(task["expires_at"]).timestamp()
            hold = Hold(number, task["id"], task["fields"]["id"], time.time(), ends)
            campaign.holds.append(hold)
            if not abandons:
                self._sleep(rng.uniform(0, 0.5) * self.thinking)
                hold.until = min(time.time(), ends)
                hold.label = project.truth.filter(id=hold.item)["label"].item()
                body = {"answers": [{"task": hold.task, "label": hold.label}]}
                replies = self._deliver(rng, f"{project.path}/answers", key, body)
                hold.replies = [reply["results"][0] for reply in replies]
                hold.acknowledged_at = time.time()

    def _deliver(self, rng, path, key, body, headers=None):
        times = range(2 if self.repeating else 1)
        return [self._persist(rng, "POST", path, key, body, headers) for _ in times]

    def _persist(self, rng, method, path, key, body=None, headers=None):
        """Send the same request, to any gateway, until it is answered."""
        headers = {"Authorization": f"Bearer {key}", **(headers or {})}
        while True:
            with suppress(httpx.TransportError):
                url = rng.choice(self.cluster.urls) + path
                reply = self._http.request(method, url, json=body, headers=headers)
                if reply.is_success:
                    return reply.json()
                self.refusals[reply.status_code] += 1
                if reply.is_client_error:
                    raise RuntimeError(f"{method} {path}: {reply.text}")
            self._sleep(0.5)

    def _sleep(self, seconds):
        if self._over.wait(seconds):
            raise OverError
