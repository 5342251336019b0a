"""docker-compose.yml's services as local processes, with the commands and settings it declares.

Only what names a place is changed: host names and ports become loopback's, and the volume a folder.
"""

import json
import re
import secrets
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from harness.embedded import ASKLESS, System, environment, eventually
from harness.servers import LOOPBACK, free_port

ROOT = Path(__file__).parents[1]
SERVICES = ("store", "gateway", "rules", "routing", "scoring", "trainer")
_VARIABLE = re.compile(r"\$\{(\w+):([-+?])([^}]*)\}")


def declared_services(variables):
    def fill(match):
        name, operator, word = match.groups()
        if operator == "?":
            return variables[name]
        return (word if name in variables else "") if operator == "+" else variables.get(name, word)

    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    return json.loads(_VARIABLE.sub(fill, json.dumps(services)))


@dataclass
class Replica:
    service: str
    folder: Path
    port: int  # for gRPC, or the gateway's
    metrics_port: int
    command: list = None
    env: dict = None
    process: subprocess.Popen = None

    @property
    def log(self):
        return self.folder.with_suffix(".log")

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)

    def stop(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)

    def get(self, path):
        return httpx.get(f"http://{LOOPBACK}:{self.metrics_port}{path}", verify=False, timeout=30)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.get("/readyz").is_success

    def records(self):
        """Its log. A line that is not JSON is an error."""
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]


class Cluster(System):
    """`replicas` says how many of each service to run; `settings` go to all of them.

    `aws` takes the place of the caller's own AWS_* variables.
    """

    def __init__(
        self, folder, database_url, broker_url, replicas, variables=(), aws=None, **settings
    ):
        self.folder = Path(folder)
        self.key, self.token = secrets.token_hex(24), secrets.token_hex(24)
        self.places = {"database_url": database_url, "broker_url": broker_url}
        self.places["storage_url"] = settings.pop("storage_url", self.folder / "files")
        self.replicas = [
            Replica(service, self.folder / f"{service}-{number}", free_port(), free_port())
            for service, count in replicas.items()
            for number in range(count)
        ]
        own = {"ASKLESS_KEY": self.key, "ASKLESS_SERVICE_TOKEN": self.token}
        unused = dict.fromkeys(("POSTGRES_PASSWORD", "REDIS_PASSWORD"), "")
        declared = declared_services(own | unused | {"ASKLESS_ENCODER": "none", **dict(variables)})
        for replica in self.replicas:
            service = declared[replica.service]
            here = {
                name.removeprefix("ASKLESS_").lower(): value
                for name, value in service["environment"].items()
            }
            here = {name: self._local(replica, name, value) for name, value in here.items()}
            replica.command = [*ASKLESS, *service["command"]]
            replica.env = environment(data=replica.folder, **here | settings)
            if aws:
                replica.env = {k: v for k, v in replica.env.items() if k[:4] != "AWS_"} | aws
        self.urls = [f"http://{LOOPBACK}:{replica.port}" for replica in self.of("gateway")]
        self.url = self.urls[0] if self.urls else None

    def _local(self, replica, name, value):
        if target := re.fullmatch(r"dns:///(\w+):\d+", value):
            ports = [other.port for other in self.of(target[1])] or [free_port()]
            scheme = "dns:///" if len(ports) == 1 else "ipv4:"
            return scheme + ",".join(f"{LOOPBACK}:{port}" for port in ports)
        local = {
            "host": LOOPBACK,
            "listen": f"{LOOPBACK}:{replica.port}",
            "port": replica.port,
            "metrics_port": replica.metrics_port,
        }
        return (self.places | local).get(name, value)

    def of(self, service):
        return [replica for replica in self.replicas if replica.service == service]

    def __enter__(self):
        try:
            for replica in self.replicas:
                replica.start()
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for replica in self.replicas:
            replica.stop()

    def wait_until_ready(self):
        for replica in self.replicas:
            eventually(replica.is_ready, 180)
