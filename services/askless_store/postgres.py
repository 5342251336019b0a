"""Connecting to PostgreSQL, and saying why that failed."""

import os
import re
import ssl
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url

from askless.errors import InvalidInputError

# A replica that freezes or is cut off in a transaction must not hold its project's lock for long.
_SESSION_LIMITS = "SET idle_in_transaction_session_timeout = '20s'; SET lock_timeout = '10s'"
# After a failover the old server sends nothing at all, not even a refusal.
_PATIENCE = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}

_NAME_AUTHORITY = "Name its authority with sslrootcert=FILE in ASKLESS_DATABASE_URL."
# By what libpq says; the first that fits counts. Its own messages name hosts and users, which
# callers of the API have no need to see.
CAUSES = {
    "root certificate file": f"The database's root certificate is missing. {_NAME_AUTHORITY}",
    "certificate verify failed": f"The database's certificate is not trusted. {_NAME_AUTHORITY}",
    "does not match host name": (
        "The database's certificate does not name the host in ASKLESS_DATABASE_URL."
    ),
    "private key file": "The sslkey in ASKLESS_DATABASE_URL is missing, or open to other users.",
    "does not support SSL": "The database has no TLS, which sslmode in ASKLESS_DATABASE_URL needs.",
    "authentication failed": (
        "The database refused the user name or password in ASKLESS_DATABASE_URL."
    ),
    "no password supplied": "The database needs a password in ASKLESS_DATABASE_URL.",
    "pg_hba.conf": "The database's pg_hba.conf does not admit askless's user, address or sslmode.",
    "does not exist": "The database or user that ASKLESS_DATABASE_URL names does not exist.",
    "too many clients": "The database has no connection left; raise its max_connections.",
    "connection slots": "The database has no connection left; raise its max_connections.",
    "session is read-only": "No host in ASKLESS_DATABASE_URL takes writes at present.",
    "resolve host": "The name of the host in ASKLESS_DATABASE_URL cannot be resolved.",
}

_HOST_LIST = re.compile(r"([\w+]+://(?:[^@]*@)?)([^@/?]*,[^@/?]*)((?:[/?].*)?)")
_HOST = re.compile(r"\[?(.*?)]?(?::(\d+))?")


def parse_url(text: str) -> URL:
    """SQLAlchemy takes libpq's list of hosts, `a:5432,b:5432`, only as parameters."""
    if (listed := _HOST_LIST.fullmatch(text)) is None:
        return make_url(text)
    before, hosts, after = listed.groups()
    pairs = [match.groups() for host in hosts.split(",") if (match := _HOST.fullmatch(host))]
    names, ports = ",".join(name for name, _ in pairs), ",".join(p or "5432" for _, p in pairs)
    url = make_url(before + after)
    own = {"target_session_attrs": "read-write", "host": names, "port": ports}
    return url.set(query={**own, **url.query})


def postgres_engine(url: URL) -> Engine:
    _check_parameters(url)
    url = url.set(query={**_PATIENCE, **_machines_authorities(url), **url.query})
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=8,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute(_SESSION_LIMITS)
        connection.commit()

    return engine


def _check_parameters(url: URL) -> None:
    from psycopg.pq import Conninfo

    if not set(url.query) <= {option.keyword.decode() for option in Conninfo.get_defaults()}:
        raise InvalidInputError("ASKLESS_DATABASE_URL has a parameter that libpq does not know.")


def _machines_authorities(url: URL) -> dict[str, str]:
    """libpq trusts none unless told. Its own `system` looks where the wheel was built."""
    is_told = "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    bundle = ssl.get_default_verify_paths().cafile
    wanted = url.query.get("sslmode") == "verify-full" and not is_told
    return {"sslrootcert": bundle} if wanted and bundle else {}
