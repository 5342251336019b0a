"""Trying each part that askless depends on, with the settings that it would run with."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from askless.api.projects import Projects
from askless.cli.output import say
from askless.domain.states import ProjectState
from askless.errors import AsklessError
from askless.loading.catalog import fetch_spec
from askless.runtime.jobs.broker import check_broker
from askless.runtime.logs import describe_crash
from askless.runtime.rpc.clients import check_store, store_client
from askless.runtime.settings import Settings
from askless.runtime.storage import open_storage
from askless.sources.systems import open_rule_system
from askless.v1 import store_pb2 as pb

# It returns what it found, and raises what is wrong.
Check = Callable[[], str]


class NotHereError(Exception):
    """This machine or image has no such part."""


def examine(settings: Settings) -> int:
    """Print a line for each part, and return how many are wrong."""
    wrong = 0
    for part, check in _Doctor(settings).checks():
        try:
            verdict, finding = "ok", check()
        except NotHereError as reason:
            verdict, finding = "skipped", str(reason)
        except Exception as error:
            verdict = "WRONG"
            finding = str(error) if isinstance(error, AsklessError) else describe_crash(error)
            wrong += 1
        say(f"{verdict:8}{part}: {finding}")
    return wrong


class _Doctor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store: Any = None  # Once it is reached, it knows the sources.
        self.found: dict[str, Check] = {}

    def checks(self) -> Iterator[tuple[str, Check]]:
        yield "database", self.database
        yield "broker", self.broker
        yield "storage", self.storage
        yield "device", self.device
        yield "encoder", self.encoder
        yield "sources", self.sources
        yield from self.found.items()

    def database(self) -> str:
        settings = self.settings
        if not (settings.database_url or settings.is_embedded):
            check_store(store := store_client(settings))
            self.store = store
            return "The store at ASKLESS_STORE_ADDRESS reaches it."
        module = import_module("askless_store.database")
        if not (settings.database_url or (settings.data_folder / module.DATABASE_FILE).exists()):
            raise NotHereError(f"There is none in {settings.data_folder} yet.")
        database = module.Database(settings)
        if not database.is_migrated():
            return "It answers, but lacks this release's schema, which the store adds as it starts."
        # The store's calls, made directly, so that nothing needs to be running.
        self.store = SimpleNamespace(**import_module("askless_store.handlers").handlers(database))
        return "It answers, and has this release's schema."

    def broker(self) -> str:
        check_broker(self.settings)
        return "It is in memory." if self.settings.is_embedded else "Redis answers."

    def storage(self) -> str:
        storage, folder = open_storage(self.settings), f"doctor-{secrets.token_hex(8)}"
        storage.check()
        if storage.is_full():
            raise AsklessError(f"The disk that holds {storage.root} is full.")
        with storage.write(folder) as out:
            (out / "file").write_text(folder)
        try:
            with TemporaryDirectory() as copy:
                storage.copy_out(folder, Path(copy))
        finally:
            storage.delete(folder)
        return "A file was written, read and deleted."

    def device(self) -> str:
        _need_torch()
        from askless.learning.device import choose_device

        choice = choose_device(self.settings.device)
        if choice.passed_over:
            raise AsklessError(f"askless computes on {choice}.")
        return f"askless computes on {choice}."

    def encoder(self) -> str:
        if self.settings.encoder.lower() == "none":
            return "None is used."
        _need_torch()
        from askless.learning.default.encoder import load_encoder, resolve

        setting = resolve(self.settings.encoder, ["coffee shop"], small_pool=False)
        load_encoder(setting).embed(["coffee shop"])
        return f"{setting} encodes a text."

    def sources(self) -> str:
        if self.store is None:
            raise NotHereError("They are read from the database.")
        for project in Projects.model_validate_json(
            self.store.ListProjects(pb.Call()).json
        ).projects:
            if project.state != ProjectState.ERASED:
                for rules in self.store.GetCatalog(
                    pb.ProjectRef(project=project.name)
                ).rule_systems:
                    check = partial(self.source, project.name, rules.id)
                    self.found[f"source {rules.name} of {project.name}"] = check
        return f"The projects have {len(self.found)}."

    def source(self, project: str, rule_system: int) -> str:
        spec = fetch_spec(self.store, project, rule_system)
        with open_rule_system(spec) as caller:
            caller.check()
        return "It answers." if spec.is_remote else "It needs no call."


def _need_torch() -> None:
    if find_spec("torch") is None:
        raise NotHereError("There is no torch here; run this beside a trainer too.")
