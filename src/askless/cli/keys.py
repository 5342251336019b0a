"""`askless key`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from askless.cli.flags import AsJson, client, with_models
from askless.cli.output import say, table

if TYPE_CHECKING:
    from askless.api.access import IssuedKey, NewKey

commands = Typer(name="key", help="Create, rotate and revoke keys.", no_args_is_help=True)


@with_models(commands, "create")
def create_key(new: "NewKey", as_json: AsJson = False) -> None:
    """Create a key, and print it once."""
    _say_key(client().create_key(new), as_json)


@commands.command("list")
def list_keys() -> None:
    """List the keys in force."""
    rows = (
        (k.id, k.name, k.role, k.project or "(all)", k.expires_at) for k in client().list_keys()
    )
    table(["id", "name", "role", "project", "ends"], rows)


@commands.command("rotate")
def rotate_key(
    key_id: str,
    grace_seconds: Annotated[int, Option(help="How long the old key still works.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Replace a key with a new one."""
    _say_key(client().rotate_key(key_id, grace_seconds), as_json)


@commands.command("revoke")
def revoke_key(key_id: str) -> None:
    """End a key, with its links and browser sessions."""
    client().revoke_key(key_id)
    say(f"Revoked {key_id}.")


@commands.command("link")
def link_key(
    key_id: Annotated[str | None, Argument(help="Default: your own.")] = None,
    end_sessions: Annotated[
        bool, Option("--end-sessions", help="Also sign out the browsers that have this key.")
    ] = False,
) -> None:
    """Print a link that signs a browser in as this key, once. Earlier links stop working."""
    admin = client()
    link = admin.sign_in_link(key_id or admin.own_key().id, end_sessions=end_sessions)
    say(link.url)
    # Not with the address, which a script may be reading.
    if link.expires_at is None:
        print("Links are switched off: this address leads to single sign-on.", file=sys.stderr)
    if link.this_machine_only:
        print("It works on this machine only; ASKLESS_PUBLIC_URL changes that.", file=sys.stderr)


def _say_key(key: "IssuedKey", as_json: bool) -> None:
    say(
        key.model_dump_json() if as_json else f"id: {key.id}\nkey: {key.key}\nIt is shown only now."
    )
