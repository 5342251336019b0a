"""Break a cluster on loopback, again and again, while 20 simulated annotators work.

    python -m benchmarks.faults [--faults 24] [--seed 0] [--folder]

Faults come in waves of four that overlap. The seed fixes their order and their lengths.
It needs the programs `postgres`, `redis-server` and SeaweedFS's `weed`, and exits with 1 if a
promise was broken.
"""

import argparse
import math
import random
import signal
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psycopg

from benchmarks.faults_clients import BUFFER, Clients
from benchmarks.faults_judging import RESUMES_WITHIN, judge, resumed_at
from harness.compose import SERVICES, Cluster
from harness.embedded import eventually
from harness.relay import Relay
from harness.rule_server import RuleServer
from harness.servers import LOOPBACK, S3, Postgres, Redis
from harness.wiretap import tapped

REPLICAS = dict.fromkeys(SERVICES, 1) | {"store": 2, "gateway": 2}
# A wave takes one from each list: two of a list would undo each other, or load torch at once.
KINDS = (
    ("kill trainer", "kill scoring", "kill routing"),
    ("rules hang", "rules 500", "rules nonsense", "rules processing", "rules drip"),
    ("kill store", "kill gateway", "kill rules"),
    ("restart postgres", "empty redis", "restart redis", "deliver twice"),
)
S3_KINDS = ("s3 cut", "s3 freeze")  # They join the last list.
_JOBS_OF = {"trainer": ["prepare", "encode", "fit"], "scoring": ["rank"], "routing": ["route"]}
_GIVES_UP_AFTER = 120


@dataclass
class Result:
    findings: list[str] = field(default_factory=list)
    resumed_after: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    counts: Counter = field(default_factory=Counter)


@dataclass
class Faults:
    """Each fault lasts for a `with` block."""

    cluster: Cluster
    postgres: Postgres
    redis: Redis
    bank: RuleServer
    way_to_s3: Relay | None
    clients: Clients
    rng: random.Random
    counts: Counter
    aim_seconds: float  # how long a wave's first fault waits for work to hit

    def overlap(self, kinds):
        """Start the faults one after another; returns the moment at which all end together."""
        with ExitStack() as faults:
            for kind in kinds:
                verb, target = kind.split()
                if kind == kinds[0] and verb == "kill":
                    self.counts["kills during a job"] += self._wait_for_job(target)
                calls = len(self.bank.requests)
                faults.enter_context(getattr(self, verb)(target))
                if kind == kinds[0] and verb == "rules":
                    _soon(lambda calls=calls: len(self.bank.requests) > calls, self.aim_seconds)
                time.sleep(self.rng.uniform(0.1, 1.5))
            return time.time()

    @contextmanager
    def kill(self, service):
        """One replica or all. The fault ends as they are started, so their start-up counts."""
        replicas = self.cluster.of(service)
        chosen = self.rng.sample(replicas, self.rng.randint(1, len(replicas)))
        for replica in chosen:
            replica.stop(signal.SIGKILL)
        yield
        for replica in chosen:
            replica.start()

    @contextmanager
    def restart(self, name):
        # For PostgreSQL, SIGINT is a fast shutdown and SIGQUIT a crash.
        server = getattr(self, name)
        server.stop(self.rng.choice([signal.SIGINT, server.stop_signal]))
        yield
        server.start()

    @contextmanager
    def empty(self, _):
        """Each message is taken away as it is sent, unless a worker is quicker."""
        with self.redis.client() as client, tapped(self.redis.url, lambda *_: client.flushall()):
            client.flushall()
            yield

    @contextmanager
    def rules(self, mode):
        self.bank.mode = mode
        yield
        self.bank.mode = "ok"

    @contextmanager
    def s3(self, mode):
        """It outlasts the client's own retries."""
        self.way_to_s3.mode = mode
        time.sleep(3)
        yield
        self.way_to_s3.mode = "ok"

    @contextmanager
    def deliver_twice(self):
        """Both the queues' messages and the annotators' requests."""

        def repeat(queue, message):
            client.rpush(queue, message)
            self.counts["queue messages repeated"] += 1

        self.clients.repeating = True
        with self.redis.client() as client, tapped(self.redis.url, repeat):
            yield
        self.clients.repeating = False

    def _wait_for_job(self, service):
        running = "SELECT 1 FROM jobs WHERE state = 'running' AND kind = ANY(%s)"
        with psycopg.connect(self.cluster.places["database_url"], autocommit=True) as database:
            kinds = [_JOBS_OF[service]]
            return _soon(lambda: database.execute(running, kinds).fetchone(), self.aim_seconds)


def _soon(condition, seconds):
    """Whether the condition comes true in time."""
    deadline = time.monotonic() + seconds
    while not (happened := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.02)
    return happened


def waves(faults, rng, on_s3=False):
    """A wave's first fault waits for work to run into, and holds up the work that others would hit.

    So a running job and a lookup take turns to be hit first.
    """
    lists = [*KINDS[:-1], KINDS[-1] + (S3_KINDS if on_s3 else ())]
    decks = [[] for _ in lists]
    for number in range(math.ceil(faults / len(KINDS))):
        for deck, kinds in zip(decks, lists, strict=True):
            deck += [] if deck else rng.sample(kinds, len(kinds))
        worker, rules, *others = (deck.pop() for deck in decks)
        first, second = (worker, rules) if number % 2 else (rules, worker)
        yield [first, *rng.sample([second, *others], 3)]


def work_from_the_buffer(clients, trouble):
    """How many of the buffered tasks are handed out and answered with no trainer."""
    campaign = clients.current()
    eventually(lambda: campaign.statuses and campaign.statuses[-1]["queued_tasks"] >= BUFFER, 300)

    def answered():
        return sum(bool(hold.replies) for hold in campaign.holds)

    with trouble.kill("trainer"):
        clients.at_work.set()
        _soon(lambda: answered() >= BUFFER, RESUMES_WITHIN)
        return answered()


def wait_for_work(clients, wave, ended, result):
    def resumed():
        assert not clients.errors, clients.errors
        return resumed_at(clients.campaigns, ended)

    try:
        seconds = eventually(resumed, _GIVES_UP_AFTER) - ended
    except AssertionError as error:
        status = clients.current() and clients.current().statuses[-1:]
        raise AssertionError(f"Work did not resume after {wave}: {status}") from error
    for kind in wave:
        result.resumed_after[kind].append(seconds)
    result.counts["faults"] += len(wave)
    if seconds > RESUMES_WITHIN:
        result.findings.append(f"After {', '.join(wave)}, work resumed only in {seconds:.0f} s.")


@contextmanager
def s3_behind_a_relay():
    """The relay, and the cluster's settings for going through it."""
    with S3() as server, Relay(server.port) as relay:
        aws = server.client_environment | {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{relay.port}"}
        yield relay, {"storage_url": server.new_url(), "aws": aws}


def missing_news(campaigns, receiver):
    """The projects whose end has not reached the healthy receiver."""
    bodies = [request.body for request in receiver.requests]
    told = {body["data"]["project"] for body in bodies if body["type"] == "project.stopped"}
    return [campaign.project.name for campaign in campaigns if campaign.project.name not in told]


def run(folder, faults, seed, *, on_s3=False, budget=120, thinking=1.5, aim_seconds=12, **settings):
    rng, result = random.Random(seed), Result()
    with (
        Postgres() as postgres,
        Redis() as redis,
        s3_behind_a_relay() if on_s3 else nullcontext((None, {})) as (relay, storage),
        RuleServer(lambda item: clients.rule_labels[item["id"]]) as bank,
        RuleServer() as dripping,
        RuleServer(respond=lambda _: (200, {}, {})) as healthy,
        Cluster(
            folder, postgres.new_database(), redis.url, REPLICAS, **storage, **settings
        ) as cluster,
    ):
        clients = Clients(cluster, seed, budget, thinking)
        trouble = Faults(
            cluster, postgres, redis, bank, relay, clients, rng, result.counts, aim_seconds
        )
        dripping.mode = "drip"
        rule_system = {"kind": "http", "url": bank.url, "batch_size": 20, "timeout": 5}
        outside = rule_system, [dripping.url, healthy.url]
        clients.keep_spares(*outside)
        with clients.running():
            from_buffer = work_from_the_buffer(clients, trouble)
            result.counts["answers with no trainer"] = from_buffer
            if from_buffer < BUFFER:
                result.findings.append(f"Only {from_buffer} answers came with no trainer.")
            wait_for_work(clients, ["kill trainer"], time.time(), result)
            for wave in waves(faults, rng, on_s3):
                cluster.wait_until_ready()
                clients.keep_spares(*outside)
                # Repeats go on through the recovery, as few messages pass before it.
                with trouble.deliver_twice() if "deliver twice" in wave else nullcontext():
                    ended = trouble.overlap([kind for kind in wave if kind != "deliver twice"])
                    wait_for_work(clients, wave, ended, result)
                print(f"{result.resumed_after[wave[0]][-1]:5.1f} s after {', '.join(wave)}")
            clients.drop_spares()
            eventually(lambda: clients.errors or not clients.current(), 600)
        _soon(lambda: not missing_news(clients.campaigns, healthy), RESUMES_WITHIN)
        result.findings += [
            f"No webhook told of {name}'s end." for name in missing_news(clients.campaigns, healthy)
        ]
        result.counts["deliveries: ok"] = len(healthy.requests)
        result.counts["deliveries: drip"] = len(dripping.requests)
        sum_up(clients, bank, result)
        logged = [record for replica in cluster.replicas for record in replica.records()]
        result.counts["jobs postponed"] = sum(r.get("outcome") == "postponed" for r in logged)
        result.counts["S3 connections cut"] = relay.dropped if relay else 0
        result.findings += [f"Logged: {r['message']}" for r in logged if r["levelname"] == "ERROR"]
    return result


def sum_up(clients, bank, result):
    result.findings += map(repr, clients.errors)
    result.findings += [
        f"HTTP {code} came {n} times." for code, n in clients.refusals.items() if code != 503
    ]
    for campaign in clients.campaigns:
        ledger = list(campaign.project.admin.ledger())
        result.findings += judge(campaign, ledger, bank.requests)
        result.counts["projects finished"] += campaign.finished
        result.counts["answers"] += sum(bool(hold.replies) for hold in campaign.holds)
        result.counts["leases left to lapse"] += sum(not hold.replies for hold in campaign.holds)
    result.counts["lookups"] = bank.lookups
    result.counts.update(f"rule calls: {request.mode}" for request in bank.requests)
    result.counts["HTTP 503s"] = clients.refusals[503]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="A new folder that keeps the logs and files.")
    parser.add_argument("--folder", action="store_true", help="A shared folder in place of S3.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.logs:
            arguments.logs.mkdir()
        result = run(
            arguments.logs or scratch, arguments.faults, arguments.seed, on_s3=not arguments.folder
        )
    print(f"\n{'seconds until work resumed':28}faults  median  longest")
    for kind, times in sorted(result.resumed_after.items()):
        print(f"{kind:28}{len(times):6}{median(times):8.1f}{max(times):9.1f}")
    print(*(f"{name}: {count}" for name, count in sorted(result.counts.items())), sep="\n")
    print(*result.findings or ["No promise was broken."], sep="\n")
    raise SystemExit(bool(result.findings))


if __name__ == "__main__":
    main()
