"""Reaching PostgreSQL, Redis and the other services, and what `askless doctor` says of them."""

import asyncio
import os
import shutil
import socket
import struct
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import UDPServer

import pytest
import trustme
from typer.testing import CliRunner

from askless.cli import app
from askless.errors import InvalidInputError, UnavailableError
from askless.runtime.jobs.broker import WrongBrokerError, check_broker
from askless.runtime.rpc import clients
from askless.runtime.rpc.server import serving
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb
from askless_store.database import Database
from askless_store.handlers import handlers
from askless_store.service import STORE
from harness.rule_server import RuleServer
from harness.servers import LOOPBACK, Postgres, Redis, free_port


@pytest.fixture(scope="module")
def pems():
    """A folder that a server's own user can read. Its `server` is for loopback's address."""
    with tempfile.TemporaryDirectory() as name:
        folder, bank = Path(name), trustme.CA()
        bank.cert_pem.write_to_path(folder / "bank")
        trustme.CA().cert_pem.write_to_path(folder / "stranger")
        bank.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(folder / "server")
        (folder / "server").chmod(0o600)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            shutil.chown(folder / "server", "nobody")
        yield folder


def reach(url, folder):
    database = Database(Settings(data=folder, database_url=url))
    try:
        database.is_migrated()
    finally:
        database.engine.dispose()


def test_postgres_over_tls_says_which_certificate_is_wrong(pems, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    flags = ["--ssl=on", *(f"--ssl_{part}_file={pems}/server" for part in ("cert", "key"))]
    with Postgres(*flags) as server:
        url = server.url("postgres") + "?sslmode=verify-full"
        reach(f"{url}&sslrootcert={pems}/bank", tmp_path)
        for wrong, cause in {
            f"{url}&sslrootcert={pems}/none": "root certificate is missing.*sslrootcert",
            f"{url}&sslrootcert={pems}/stranger": "not trusted.*sslrootcert",
            f"{url}&sslrootcert={pems}/bank".replace(LOOPBACK, "localhost"): "not name the host",
            url: "sslrootcert",
        }.items():
            with pytest.raises(UnavailableError, match=cause):
                reach(wrong, tmp_path)
        monkeypatch.setenv("SSL_CERT_FILE", str(pems / "bank"))  # The machine's own authorities.
        reach(url, tmp_path)


def test_of_a_list_of_hosts_the_one_that_takes_writes_is_used(postgres_server, tmp_path):
    url = postgres_server.url("postgres").replace("@", f"@{LOOPBACK}:{free_port()},")
    reach(url, tmp_path)
    with pytest.raises(UnavailableError, match="takes writes"):
        reach(f"{url}?options=-cdefault_transaction_read_only%3Don", tmp_path)
    with pytest.raises(InvalidInputError, match="parameter"):
        reach(f"{url}?ssl_mode=require", tmp_path)


def test_redis_over_tls_must_prove_who_it_is(pems):
    port = free_port()
    files = [f for part in ("cert", "key") for f in (f"--tls-{part}-file", pems / "server")]
    with Redis("--tls-port", str(port), "--tls-auth-clients", "no", *files) as server:
        url = f"rediss://:{server.password}@{LOOPBACK}:{port}/0"
        trusting = f"{url}?ssl_ca_certs={pems}/bank"
        for right in (trusting, f"{url}?ssl_cert_reqs=none"):
            check_broker(Settings(broker_url=right))
        for wrong, cause in {
            url: "not trusted.*ssl_ca_certs",
            trusting.replace(LOOPBACK, "localhost"): "not name the host",
            trusting.replace(server.password, "wrong"): "password",
        }.items():
            with pytest.raises(WrongBrokerError, match=cause):
                check_broker(Settings(broker_url=wrong))


def test_a_service_refuses_redis_in_cluster_mode(tmp_path, monkeypatch):
    monkeypatch.setattr("askless.runtime.processes.stop_signal", lambda: None)
    monkeypatch.setattr("askless.runtime.logs.configure_logging", lambda _: None)
    monkeypatch.setattr("askless.runtime.probes.probing", None)  # Nothing may start.
    with Redis("--cluster-enabled", "yes", "--cluster-port", str(free_port())) as server:
        env = {"ASKLESS_BROKER_URL": server.url, "ASKLESS_STORAGE_URL": str(tmp_path)}
        with pytest.raises(WrongBrokerError, match="cluster mode"):
            CliRunner().invoke(app, ["serve", "rules"], env=env, catch_exceptions=False)


@contextmanager
def name_server(known):
    """Like a headless Service: no such name until `known` is set, and then loopback."""

    def answer(request, client, _server):
        query, line = request
        question = query[12 : query.index(0, 12) + 5]
        found = known.is_set() and question.endswith(b"\0\1\0\1")  # It asks for IPv4.
        header = query[:2] + struct.pack(
            ">5H", 0x8580 if known.is_set() else 0x8583, 1, found, 0, 0
        )
        record = struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(LOOPBACK)
        line.sendto(header + question + record * found, client)

    with UDPServer((LOOPBACK, 0), answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"{LOOPBACK}:{server.server_address[1]}"
        server.shutdown()


def test_callers_find_a_service_whose_name_was_gone_at_once(new_store, monkeypatch):
    monkeypatch.setattr(clients, "_SILENT_SECONDS", 0.1)
    # Stands for a back-off that has grown long.
    slow = {"grpc.dns_min_time_between_resolutions_ms": 60_000}
    monkeypatch.setattr(clients, "_OPTIONS", list((dict(clients._OPTIONS) | slow).items()))
    database, known, port = new_store().database, threading.Event(), free_port()

    async def call_before_and_after(settings):
        blocking, gateway = clients.store_client(settings), clients.AsyncClients(settings)
        with pytest.raises(UnavailableError):
            blocking.ListProjects(pb.Call(), timeout=0.15)
        with suppress(UnavailableError):
            await gateway.store.ListProjects(pb.Call(), timeout=0.15)
        known.set()
        blocking.ListProjects(pb.Call())
        await gateway.store.ListProjects(pb.Call())
        await gateway.close()

    with (
        name_server(known) as dns,
        serving(database.settings, f"{LOOPBACK}:{port}", STORE, handlers(database)),
    ):
        asyncio.run(
            call_before_and_after(Settings(store_address=f"dns://{dns}/store.test.:{port}"))
        )


def test_the_doctor_names_what_is_wrong_and_sends_no_item(new_store):
    def doctor(**env):
        done = CliRunner().invoke(app, ["doctor"], env=base | env, catch_exceptions=False)
        lines = done.output.splitlines()
        return done.exit_code, [line for line in lines if not line.startswith("ok")]

    with RuleServer() as bank:
        spec = {"kind": "http", "url": bank.url, "auth_secret": "hunter2"}
        settings = (
            new_store().create(rule_systems=[{"name": "old", "spec": spec}]).database.settings
        )
        base = {"ASKLESS_DATA": str(settings.data), "ASKLESS_ENCODER": "none"}
        assert doctor() == (0, [])
        bank.mode = "401"
        code, (broker, source) = doctor(
            ASKLESS_BROKER_URL=f"redis://:hunter2@{LOOPBACK}:{free_port()}",
            ASKLESS_STORE_ADDRESS=settings.store_address,
        )
    assert code == 1 and "hunter2" not in broker + source
    assert "ASKLESS_BROKER_URL" in broker
    assert "old of cards" in source and "refused the credentials" in source
    assert [request.items for request in bank.requests] == [[], []]
