"""Commands for a project's parts: annotators, classes, rule systems, models, keys and erasure."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

from typer import Argument, Option, Typer, confirm

from askless.cli.flags import (
    AsJson,
    Project,
    ReadFlags,
    client,
    new_rule_systems,
    project_client,
    set_only,
    with_flags,
)
from askless.cli.output import progress, say, say_read, table
from askless.domain.classes import class_key
from askless.domain.money import money
from askless.errors import NotFoundError

if TYPE_CHECKING:
    from askless.api.access import IssuedKey
    from askless.api.projects import ModelVersion

commands = Typer()


def _group(name: str, about: str) -> Typer:
    group = Typer(help=about, no_args_is_help=True)
    commands.add_typer(group, name=name)
    return group


annotators = _group("annotator", "Add and change annotators.")
classes = _group("class", "Add, rename and merge classes.")
rule_systems = _group("rules", "Add, change and remove rule systems.")
models = _group("model", "List, pin, roll back and export model versions.")
keys = _group("key", "Create, rotate and revoke keys.")
imports = _group("imports", "List and remove imports, or read one again.")
erasure = _group("erase", "Erase an account's items, or a project.")

Fields = Annotated[list[str] | None, Option(help="A further field that this annotator sees.")]
OpenLeases = Annotated[int | None, Option(help="Tasks that it may hold at once. At first, 256.")]
ImportId = Annotated[int, Argument(metavar="ID", help="From `askless imports list`.")]
_KEPT = "removed; other files hold these rows too"
Sure = Annotated[bool, Option("--yes", help="Do not ask.")]


class _Named(Protocol):
    id: int
    name: str


def _id_of(name: str, known: Sequence[_Named], noun: str) -> int:
    for one in known:
        if class_key(one.name) == class_key(name):
            return one.id
    raise NotFoundError(f"The project has no {noun} {name!r}.")


@annotators.command("add")
def add_annotator(
    project: Project,
    name: str,
    price: Annotated[float, Option(help="What one answer costs.")] = 1,
    expert: Annotated[bool, Option("--expert", help="The reference for all others.")] = False,
    external: Annotated[bool, Option("--external", help="A vendor: sees masked texts.")] = False,
    show_all_texts: Annotated[
        bool, Option("--show-all-texts", help="A vendor may see texts that few holders share.")
    ] = False,
    field: Fields = None,
    max_open_leases: OpenLeases = None,
    as_json: AsJson = False,
) -> None:
    """Add an annotator, and print its key once."""
    from askless.api.people import NewAnnotator

    new = NewAnnotator(
        name=name,
        price=price,
        expert=expert,
        external=external,
        show_all_texts=show_all_texts,
        **set_only(fields=field, max_open_leases=max_open_leases),
    )
    added = project_client(project).add_annotator(new)
    if as_json:
        print(added.model_dump_json())
        return
    say(f"Added {added.name!r} at {money(added.price)} an answer.")
    if added.shareable is not None:
        say(f"It may see {added.shareable:.1%} of the pool, masked; the rest stays in-house.")
    say(f"key: {added.key}")
    say(f"The key is shown only now. `askless key link {added.key_id}` invites it to the pages.")


@annotators.command("change")
def change_annotator(
    project: Project,
    name: str,
    price: float | None = None,
    expert: bool | None = None,
    active: bool | None = None,
    field: Fields = None,
    max_open_leases: OpenLeases = None,
) -> None:
    """Change an annotator, or switch it off with --no-active."""
    from askless.api.people import AnnotatorChange

    change = AnnotatorChange(
        price=price, expert=expert, active=active, fields=field, max_open_leases=max_open_leases
    )
    say(f"Changed {project_client(project).change_annotator(name, change).name!r}.")


@classes.command("list")
def list_classes(project: Project) -> None:
    """List the classes."""
    known = project_client(project).get().classes
    table(["class", "description"], ((one.name, one.description) for one in known))


@classes.command("add")
def add_class(project: Project, name: str, description: str = "") -> None:
    """Add a class."""
    from askless.api.projects import NewClass

    added = project_client(project).add_class(NewClass(name=name, description=description))
    say(f"Added {added.name!r}.")


@classes.command("rename")
def rename_class(project: Project, name: str, new_name: str) -> None:
    """Rename a class. Its old name keeps working."""
    from askless.api.projects import ClassChange

    own = project_client(project)
    own.change_class(_id_of(name, own.get().classes, "class"), ClassChange(name=new_name))
    say(f"Renamed {name!r} to {new_name!r}.")


@classes.command("merge")
def merge_class(project: Project, name: str, into: str) -> None:
    """Merge a class, with its answers, into another."""
    own = project_client(project)
    known = own.get().classes
    own.merge_class(_id_of(name, known, "class"), _id_of(into, known, "class"))
    say(f"Merged {name!r} into {into!r}.")


@rule_systems.command("add")
def add_rules(project: Project, spec: str, price: float | None = None) -> None:
    """Attach a rule system: column:NAME, a keyword table, a URL or a settings file."""
    (new,) = new_rule_systems([spec], [] if price is None else [price])
    added = project_client(project).add_rule_system(new)
    say(f"Added {added.name!r} at {money(added.price)} a lookup.")


@rule_systems.command("change")
def change_rules(
    project: Project,
    name: str,
    spec: Annotated[str | None, Option(help="Its new table, URL or settings file.")] = None,
    version: Annotated[str | None, Option(help="A new one voids the old lookups.")] = None,
    price: float | None = None,
) -> None:
    """Change a rule system, or declare a new version of it."""
    from askless.api.projects import RuleSystemChange
    from askless.sources.specs import parse_rule_spec

    own = project_client(project)
    new_spec = parse_rule_spec(spec)[1] if spec else None
    change = RuleSystemChange(spec=new_spec, version=version, price=price)
    own.change_rule_system(_id_of(name, own.get().rule_systems, "rule system"), change)
    say(f"Changed {name!r}.")


@rule_systems.command("remove")
def remove_rules(project: Project, name: str) -> None:
    """Stop using a rule system. The ledger keeps its charges."""
    own = project_client(project)
    own.remove_rule_system(_id_of(name, own.get().rule_systems, "rule system"))
    say(f"Removed {name!r}.")


@models.command("list")
def list_models(project: Project) -> None:
    """List the versions that are kept."""
    _say_models(project_client(project).models())


@models.command("pin")
def pin_model(project: Project, version: int) -> None:
    """Predict and export with this version, whatever is learned later."""
    _say_models(project_client(project).pin_model(version))


@models.command("unpin")
def unpin_model(project: Project) -> None:
    """Follow the latest version again."""
    _say_models(project_client(project).pin_model(None))


@models.command("rollback")
def roll_back_model(project: Project) -> None:
    """Pin the version before the one that predicts now."""
    _say_models(project_client(project).roll_back_model())


@models.command("export")
def export_model(project: Project, folder: Path, version: int | None = None) -> None:
    """Write a model folder that works offline."""
    with progress("Exporting the model"):
        project_client(project).export_model(folder, version)
    say(f"Wrote {folder}.")


def _say_models(versions: "list[ModelVersion]") -> None:
    rows = (
        (v.version, f"{v.created_at:%Y-%m-%d %H:%M}", v.answers, v.lookups, "pinned" * v.pinned)
        for v in versions
    )
    table(["version", "made (UTC)", "answers", "lookups", ""], rows)


@keys.command("create")
def create_key(
    name: str,
    role: Annotated[str, Option(metavar="admin|annotator|back_office")],
    project: Annotated[str | None, Option(help="Only an admin's key can do without.")] = None,
    annotator: Annotated[str | None, Option(help="For the role annotator: which.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key, and print it once."""
    from askless.api.access import NewKey

    new = NewKey(**set_only(name=name, role=role, project=project, annotator=annotator))
    _say_key(client().create_key(new), as_json)


@keys.command("list")
def list_keys() -> None:
    """List the keys in force."""
    rows = (
        (k.id, k.name, k.role, k.project or "(all)", k.expires_at) for k in client().list_keys()
    )
    table(["id", "name", "role", "project", "ends"], rows)


@keys.command("rotate")
def rotate_key(
    key_id: str,
    grace_seconds: Annotated[int, Option(help="How long the old key still works.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Replace a key with a new one."""
    _say_key(client().rotate_key(key_id, grace_seconds), as_json)


@keys.command("revoke")
def revoke_key(key_id: str) -> None:
    """End a key, with its links and browser sessions."""
    client().revoke_key(key_id)
    say(f"Revoked {key_id}.")


@keys.command("link")
def link_key(
    key_id: Annotated[str | None, Argument(help="Default: your own.")] = None,
    end_sessions: Annotated[
        bool, Option("--end-sessions", help="Also sign out the browsers that have this key.")
    ] = False,
) -> None:
    """Print a link that signs a browser in as this key, once. Earlier links stop working."""
    admin = client()
    say(admin.sign_in_link(key_id or admin.own_key().id, end_sessions=end_sessions).url)


def _say_key(key: "IssuedKey", as_json: bool) -> None:
    say(
        key.model_dump_json() if as_json else f"id: {key.id}\nkey: {key.key}\nIt is shown only now."
    )


@imports.command("list")
def list_imports(project: Project) -> None:
    """List the imports, with their ids."""
    rows = (
        (
            one.id,
            one.name,
            f"{one.items:,}",
            f"{one.created_at:%Y-%m-%d %H:%M}",
            _KEPT * one.removed,
        )
        for one in project_client(project).imports()
    )
    table(["id", "file", "items", "imported (UTC)", ""], rows)


@imports.command("remove")
def remove_import(project: Project, import_id: ImportId, yes: Sure = False) -> None:
    """Take an import back. Rows that another imported file also held stay, with their answers."""
    if not yes:
        confirm("Remove this import's rows, and the answers about them, for good?", abort=True)
    own = project_client(project)
    before = own.status().items
    with progress("Removing"):
        own.remove_import(import_id)
    say(f"Removed the import. The project had {before:,} items, and has {own.status().items:,}.")


@imports.command("reread")
@with_flags
def reread_import(project: Project, import_id: ImportId, reading: ReadFlags) -> None:
    """Read an import's rows again with other columns, keeping the answers about them."""
    with progress("Reading"):
        file = project_client(project).reread_import(import_id, reading.options())
    say_read(file.name, file)


@erasure.command("readmit")
def readmit_account(project: Project, account: str) -> None:
    """Let later imports bring an erased account's rows again."""
    project_client(project).readmit_account(account)
    say("Later imports will take this account's rows.")


@erasure.command("account")
def erase_account(project: Project, account: str, yes: Sure = False) -> None:
    """Erase an account's items from rows, tasks, features and models."""
    if not yes:
        confirm("Erase this account's items, and every stored model, for good?", abort=True)
    with progress("Erasing"):
        erased = project_client(project).erase_account(account, _say_delay)
    say(f"Erased {erased:,} items. The model is being fitted again without them.")


@erasure.command("project")
def erase_project(project: Project, yes: Sure = False) -> None:
    """Erase all of a project but its ledger's sums and its log."""
    if not yes:
        confirm(f"Erase {project!r} for good?", abort=True)
    with progress("Erasing"):
        remains = project_client(project).erase(_say_delay)
    say(f"Erased. The ledger and the log remain as {remains!r}.")


def _say_delay(cause: str) -> None:
    say(f"Not done yet: {cause}")
