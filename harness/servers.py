"""Real PostgreSQL, Redis and S3 servers on loopback: in containers, or else as local programs."""

import functools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import SkipTest

import httpx
import psycopg
import redis

LOOPBACK = "127.0.0.1"
# `.ci/run` installs conda-forge's programs under .cache; Debian keeps PostgreSQL's off the PATH.
_PLACES = [
    *os.get_exec_path(),
    Path(__file__).parents[1] / ".cache/tools/bin",
    *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
]
_ports_given = set()


def program(name):
    """The program's path. Without it, a test is skipped."""
    if path := shutil.which(name, path=os.pathsep.join(map(str, _PLACES))):
        return path
    raise SkipTest(f"The program {name} is not installed; .ci/run shows how.")


def free_port():
    """Below the ports that outgoing connections take, so that it stays free over a restart."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            if port not in _ports_given:
                _ports_given.add(port)
                return port


@functools.cache
def docker_answers():
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


class Server:
    """A local program with a folder and a port of its own. `flags` are added to its command."""

    stop_signal = signal.SIGKILL

    def __init__(self, *flags):
        self.flags = flags
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.process = None
        self.as_user = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="askless-test-"))
        self.log = self.folder / "log"
        try:
            self.set_up()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def set_up(self):
        pass

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.command(), *self.flags],
                cwd=self.folder,
                env=self.environment(),
                stdout=log,
                stderr=log,
                **self.as_user,
            )
        self.wait_until_ready()

    def stop(self, how=None):
        if self.process:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait(60)

    def environment(self):
        return {}

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while True:
            with suppress(psycopg.OperationalError, redis.RedisError, httpx.HTTPError):
                return self.ping()
            alive = self.process is None or self.process.poll() is None
            assert alive and time.monotonic() < deadline, self.process and self.log.read_text()
            time.sleep(0.05)


class Postgres(Server):
    image, image_port, image_command = "postgres:17", 5432, None
    stop_signal = signal.SIGQUIT

    def environment(self):
        return {"POSTGRES_PASSWORD": self.password}

    def set_up(self):
        password = self.folder / "password"
        password.write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self.as_user = {"user": "nobody"}
            shutil.chown(self.folder, "nobody")
            shutil.chown(password, "nobody")
        flags = ["--username=postgres", f"--pwfile={password}", "--auth=password", "--no-sync"]
        subprocess.run(
            [program("initdb"), "--encoding=UTF8", "--locale=C", *flags, "data"],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self.as_user,
        )

    def command(self):
        # Without fsync it survives its own crash, though not the machine's.
        return [program("postgres"), "-Ddata", "-F", f"-h{LOOPBACK}", f"-p{self.port}", "-k", ""]

    def url(self, database):
        return f"postgresql://postgres:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def ping(self):
        self.execute("SELECT 1")

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Server):
    image, image_port = "redis:7", 6379

    @property
    def image_command(self):
        return ["--requirepass", self.password]

    def command(self):
        local = ["--bind", LOOPBACK, "--port", str(self.port), "--save", ""]
        return [program("redis-server"), *local, *self.image_command]

    @property
    def url(self):
        return f"redis://:{self.password}@{LOOPBACK}:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url)

    def ping(self):
        self.client().ping()


class S3(Server):
    image, image_port = "chrislusf/seaweedfs:4.18", 8333
    image_command = (
        *("server", "-s3", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0"),
        "-master.peers=none",
    )
    bucket = "askless"

    def environment(self):
        return {"AWS_ACCESS_KEY_ID": "askless", "AWS_SECRET_ACCESS_KEY": self.password}

    def command(self):
        parts = ("master", "volume", "filer")
        self.grpc_ports = {part: free_port() for part in (*parts, "s3")}
        ports = [f"-{part}.port={free_port()}" for part in parts]
        ports += [f"-{part}.port.grpc={port}" for part, port in self.grpc_ports.items()]
        return [
            program("weed"),
            *self.image_command,
            *(f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", f"-dir={self.folder}", *ports),
            f"-s3.port={self.port}",
            *(f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")),
        ]

    def stop(self, how=None):
        super().stop(how)
        if self.process:  # It has no setting for where these go.
            for part, port in self.grpc_ports.items():
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    @property
    def client_environment(self):
        """With all of these set, a client never looks for credentials anywhere else."""
        endpoint = {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{self.port}", "AWS_ALLOW_HTTP": "true"}
        return self.environment() | endpoint | {"AWS_REGION": "us-east-1"}

    def ping(self):
        """The first write also creates the bucket."""
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

        options = {name.lower(): value for name, value in self.client_environment.items()}
        try:
            S3Store(self.bucket, **options, retry_config={"max_retries": 0}).put("ready", b"1")
        except (BaseError, FileNotFoundError) as error:
            raise httpx.TransportError(str(error)) from error

    def new_url(self):
        return f"s3://{self.bucket}/{secrets.token_hex(6)}"


@contextmanager
def running(server):
    if not docker_answers():
        with server:
            yield server
        return
    from testcontainers.core.config import testcontainers_config
    from testcontainers.core.container import DockerContainer

    testcontainers_config.ryuk_disabled = True  # It would listen beyond loopback.
    command = server.image_command and list(server.image_command)
    container = DockerContainer(server.image, command=command, env=server.environment())
    container.ports[server.image_port] = (LOOPBACK, server.port)
    with container:
        server.wait_until_ready()
        yield server


def use_s3(server, monkeypatch):
    """An empty `s3://` URL. The variables that reach it are set, for child processes too."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in server.client_environment.items():
        monkeypatch.setenv(name, value)
    return server.new_url()
