"""The service token, TLS, and the settings that a service refuses."""

import signal

import pytest
import trustme
from typer.testing import CliRunner

from askless.cli import app
from askless.errors import InvalidInputError, UnavailableError
from askless.runtime.rpc.clients import check_store, store_client
from askless.runtime.rpc.server import serving
from askless.runtime.settings import Settings, load_settings
from askless_store.database import Database
from askless_store.handlers import handlers
from askless_store.service import STORE
from harness.compose import Cluster
from harness.embedded import eventually
from harness.servers import LOOPBACK, Postgres, free_port

TOKEN = "t" * 32


def certified(folder):
    """The TLS settings of a new authority; a second call replaces its files."""
    authority = trustme.CA()
    issued = authority.issue_cert(LOOPBACK)
    blobs = {
        "tls_ca": authority.cert_pem,
        "tls_certificate": issued.cert_chain_pems[0],
        "tls_key": issued.private_key_pem,
    }
    folder.mkdir(exist_ok=True)
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    return {name: folder / name for name in blobs}


@pytest.fixture
def guarded(tmp_path):
    """The settings of a running store that asks for a token over TLS."""
    address = f"{LOOPBACK}:{free_port()}"
    tls = certified(tmp_path / "tls")
    settings = Settings(data=tmp_path, store_address=address, service_token=TOKEN, **tls)
    database = Database(settings)
    database.migrate()
    with serving(settings, address, STORE, handlers(database)):
        yield {"store_address": address, "service_token": TOKEN, **tls}
    database.engine.dispose()


def call(settings, **changes):
    check_store(store_client(Settings(**settings | changes)))


@pytest.mark.parametrize("token", [None, "x" * 32])
def test_a_caller_needs_the_token(guarded, token):
    call(guarded)
    with pytest.raises(UnavailableError, match="ASKLESS_SERVICE_TOKEN"):
        call(guarded, service_token=token)


def test_tls_admits_neither_plain_text_nor_another_authority(guarded, tmp_path):
    stranger = certified(tmp_path / "stranger")
    for changes in (stranger, dict.fromkeys(stranger)):
        with pytest.raises(UnavailableError, match="not answering"):
            call(guarded, **changes)


def test_a_renewed_certificate_needs_no_restart(guarded, tmp_path):
    call(guarded)
    call(guarded, **certified(tmp_path / "tls"))


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", ":0", "store:0"])
def test_a_server_refuses_to_listen_beyond_loopback_without_a_token(address):
    """With no handlers, it would fail before it bound even if the refusal did not come."""
    refused = pytest.raises(InvalidInputError, match="without credentials")
    with refused, serving(Settings(), address, STORE, {}):
        pass


_SHARED = {"broker_url": "redis://127.0.0.1:1", "storage_url": "/files"}


@pytest.mark.parametrize(
    ("service", "settings", "message"),
    [
        ("gateway", _SHARED | {"host": "0.0.0.0"}, "without credentials"),
        ("trainer", _SHARED | {"host": "::"}, "without credentials"),
        ("store", _SHARED, "ASKLESS_DATABASE_URL"),
        ("rules", {}, "ASKLESS_BROKER_URL .* and ASKLESS_STORAGE_URL"),
        ("shop", {}, "no service 'shop'"),
    ],
)
def test_serve_refuses(service, settings, message, monkeypatch):
    monkeypatch.setattr("askless.runtime.processes.stop_signal", lambda: None)
    monkeypatch.setattr(
        "askless.runtime.probes.probing", None
    )  # Nothing may start, whatever happens.
    env = {f"ASKLESS_{name.upper()}": value for name, value in settings.items()}
    with pytest.raises(InvalidInputError, match=message):
        CliRunner().invoke(app, ["serve", service], env=env, catch_exceptions=False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"service_token": "hunter2"}, "ASKLESS_SERVICE_TOKEN"),
        ({"tls_certificate": __file__}, "together"),
        ({"tls_ca": "/no/such/file"}, "ASKLESS_TLS_CA"),
        ({"storage_url": "gs://bucket"}, "ASKLESS_STORAGE_URL"),
        ({"broker_url": "amqp://me:hunter2@host"}, "ASKLESS_BROKER_URL"),
        ({"database_url": "hunter2"}, "ASKLESS_DATABASE_URL"),
        ({"database_url": "mysql://me:hunter2@host/db"}, "ASKLESS_DATABASE_URL"),
        ({"database_url": "postgresql://me:a@hunter2@host/db"}, "percent-encoded"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(settings, message, tmp_path):
    with pytest.raises(InvalidInputError, match=message) as raised:
        Database(load_settings(data=tmp_path, **settings))
    assert "hunter2" not in str(raised.value)


def test_data_in_a_folder_that_others_may_read_is_closed_to_them(tmp_path):
    tmp_path.chmod(0o755)
    database = Database(Settings(data=tmp_path))
    database.migrate()
    modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir()}
    assert {"askless.db", "askless.db-wal", "files"} <= set(modes) and not any(modes.values())


def test_a_wrong_database_password_is_told_from_an_outage(postgres_server, tmp_path):
    url = postgres_server.url("postgres").replace(postgres_server.password, "wrong")
    with pytest.raises(UnavailableError, match="password"):
        Database(Settings(data=tmp_path, database_url=url)).migrate()


@pytest.mark.slow
def test_services_wait_for_their_database_and_then_talk_over_tls(tmp_path, redis_url):
    with Postgres() as postgres:
        url = postgres.new_database()
        postgres.stop(signal.SIGINT)
        parts = {"store": 1, "gateway": 1}
        cluster = Cluster(tmp_path, url, redis_url, parts, **certified(tmp_path / "tls"))
        try:
            for replica in cluster.replicas:
                replica.start()
            for replica in cluster.replicas:
                eventually(lambda r=replica: "Waiting to start" in r.log.read_text())
                assert replica.get("/healthz").is_success and not replica.is_ready()
            postgres.start()
            cluster.wait_until_ready()
            assert cluster.new_project(tmp_path).admin.status().items == 400
        finally:
            cluster.stop()
