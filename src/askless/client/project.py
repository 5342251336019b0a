"""One project's part of the API. Methods that start a job wait for it."""

import secrets
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from askless.api import access, carrying, evaluation, files, people, predictions, projects, webhooks
from askless.api.base import MAX_BATCH
from askless.api.feedback import Feedback, FeedbackItem, FeedbackResult, FeedbackResults
from askless.api.monitoring import Monitoring
from askless.api.search import FoundItems, Review, ReviewRequest, Search
from askless.api.status import ImportStatus, Status
from askless.client.transport import OnBytes, OnDelay, Transport
from askless.errors import NotFoundError
from askless.files.options import ReadOptions, ReadSummary
from askless.files.outputs import check_model_folder, check_output, replacing

B = TypeVar("B", bound=BaseModel)

_NO_OPTIONS = ReadOptions()


class ProjectClient:
    def __init__(self, transport: Transport, name: str) -> None:
        if not name.strip(".") or "/" in name:
            raise NotFoundError(f"There is no project {name!r}.")
        self.name = name
        self._transport = transport
        self._path = f"/v1/projects/{quote(name, safe='')}"

    def get(self) -> projects.Project:
        return self._call(projects.Project, "GET", "")

    def change(self, change: projects.ProjectChange) -> projects.Project:
        return self._call(projects.Project, "PATCH", "", change)

    def start(self) -> projects.Project:
        return self._call(projects.Project, "POST", "/start")

    def pause(self) -> projects.Project:
        return self._call(projects.Project, "POST", "/pause")

    def status(self) -> Status:
        return self._call(Status, "GET", "/status")

    def monitoring(self) -> Monitoring:
        return self._call(Monitoring, "GET", "/monitoring")

    def copy(self, new: carrying.ProjectCopy) -> tuple[projects.CreatedProject, carrying.Carried]:
        """Create a project with this one's classes, rule systems, settings and answers."""
        created = self._call(carrying.CopiedProject, "POST", "/copies", new)
        return created, carrying.Carried.model_validate(self._transport.wait(created.job).result)

    def relatives(self) -> list[str]:
        """The projects that share copied rows with this one. Its erasures do not reach them."""
        return self._call(carrying.Relatives, "GET", "/relatives").projects

    def erase(self, on_delay: OnDelay | None = None) -> str | None:
        """Returns the name under which the ledger and the log remain."""
        return self._job("DELETE", "", on_delay=on_delay).project

    def erase_account(self, account: str, on_delay: OnDelay | None = None) -> int:
        """Returns how many items were erased."""
        job = self._job("POST", "/erasures", files.ErasureRequest(account=account), on_delay)
        return (job.result or {})["erased"]

    def readmit_account(self, account: str) -> None:
        """Let later imports bring an erased account's rows again."""
        request = files.ErasureRequest(account=account)
        self._transport.send("POST", f"{self._path}/readmissions", request)

    def imports(self) -> list[ImportStatus]:
        return self.status().imports

    def pushes(self, import_id: int) -> Iterator[files.Push]:
        """Those that were packed into an import."""
        return self._pages(files.Pushes, f"/imports/{import_id}/pushes", {})

    def remove_import(self, import_id: int) -> None:
        self._job("DELETE", f"/imports/{import_id}")

    def reread_import(self, import_id: int, options: ReadOptions) -> files.ImportedFile:
        job = self._job(
            "POST", f"/imports/{import_id}/reread", files.RereadRequest(options=options)
        )
        return files.ImportResult.model_validate(job.result).files[0]

    def import_files(
        self,
        paths: Sequence[Path],
        options: ReadOptions = _NO_OPTIONS,
        on_bytes: OnBytes | None = None,
    ) -> list[files.ImportedFile]:
        uploads = [self._transport.upload(path, self.name, on_bytes).id for path in paths]
        job = self._job("POST", "/imports", files.ImportRequest(uploads=uploads, options=options))
        return files.ImportResult.model_validate(job.result).files

    def push(self, items: Sequence[predictions.PushedItem]) -> files.ImportedFile:
        job = self._job("POST", "/items", predictions.PushedItems(items=list(items)))
        return files.ImportResult.model_validate(job.result).files[0]

    def export(
        self, out: Path, model_version: int | None = None, *, for_excel: bool = False
    ) -> files.ExportResult:
        """`for_excel` starts a CSV file with the mark by which Excel knows UTF-8."""
        request = files.ExportRequest(format=check_output(out), model_version=model_version)
        return self._fetch(files.ExportResult, "/exports", request, out, for_excel)

    def export_answers(self, out: Path, *, for_excel: bool = False) -> files.AnswersResult:
        request = files.AnswersRequest(format=check_output(out))
        return self._fetch(files.AnswersResult, "/answer-exports", request, out, for_excel)

    def export_rules(self, out: Path) -> files.RuleFixes:
        """The confirmed rule errors, as a keyword table."""
        request = files.ExportRequest(format=check_output(out))
        return self._fetch(files.RuleFixes, "/rule-fixes", request, out)

    def rule_errors(self, out: Path | None = None) -> files.RuleErrors:
        request = files.ExportRequest(format=check_output(out) if out else "csv")
        return self._fetch(files.RuleErrors, "/rule-errors", request, out)

    def predict(
        self,
        items: Sequence[predictions.Item],
        *,
        model_only: bool = False,
        alternatives: int = 2,
        model_version: int | None = None,
        explain: bool = False,
    ) -> predictions.Predictions:
        request = predictions.PredictRequest(
            items=list(items),
            model_only=model_only,
            alternatives=alternatives,
            model_version=model_version,
            explain=explain,
        )
        return self._call(predictions.Predictions, "POST", "/predictions", request)

    def predict_file(
        self,
        path: Path,
        out: Path,
        options: ReadOptions = _NO_OPTIONS,
        *,
        model_only: bool = False,
        model_version: int | None = None,
    ) -> ReadSummary:
        request = files.FilePredictionRequest(
            format=check_output(out),
            upload=self._transport.upload(path, self.name).id,
            options=options,
            model_only=model_only,
            model_version=model_version,
        )
        return self._fetch(ReadSummary, "/file-predictions", request, out)

    def evaluate(
        self,
        path: Path | None = None,
        options: ReadOptions = _NO_OPTIONS,
        *,
        versions: Sequence[int] = (),
        model_only: bool = False,
    ) -> evaluation.Evaluation:
        """Score versions on a labelled file, or else on the audit; by default the one in use."""
        upload = self._transport.upload(path, self.name).id if path else None
        request = evaluation.EvaluationRequest(
            upload=upload, options=options, versions=list(versions), model_only=model_only
        )
        return self._fetch(evaluation.Evaluation, "/evaluations", request, None)

    def search(
        self, query: str = "", start: int = 0, limit: int = 20, **conditions: Any
    ) -> FoundItems:
        """`conditions` are the fields of a `Filter`, such as `label` and `below`."""
        request = Search(query=query, start=start, limit=limit, **conditions)
        return self._call(FoundItems, "POST", "/items/search", request)

    def send_to_review(self, request: ReviewRequest) -> Review:
        return Review.model_validate(self._job("POST", "/reviews", request).result)

    def cancel_reviews(self) -> None:
        self._transport.send("DELETE", f"{self._path}/reviews")

    def feedback(self, items: Sequence[FeedbackItem]) -> list[FeedbackResult]:
        """Any number of items, sent a batch at a time. Sending them again changes nothing."""
        results = []
        for start in range(0, len(items), MAX_BATCH):
            batch = Feedback(items=list(items[start : start + MAX_BATCH]))
            results += self._call(FeedbackResults, "POST", "/feedback", batch).results
        return results

    def correct(self, item: int, label: str, replaces: str | None = None) -> None:
        path = f"{self._path}/items/{item}/label"
        self._transport.send("PUT", path, people.Correction(label=label, replaces=replaces))

    def withdraw_correction(self, item: int) -> None:
        self._transport.send("DELETE", f"{self._path}/items/{item}/label")

    def models(self) -> list[projects.MeasuredVersion]:
        return self._call(projects.ModelVersions, "GET", "/models").models

    def pin_model(self, version: int | None) -> list[projects.MeasuredVersion]:
        pin = projects.ModelPin(version=version)
        return self._call(projects.ModelVersions, "PUT", "/models/pin", pin).models

    def roll_back_model(self) -> list[projects.MeasuredVersion]:
        return self._call(projects.ModelVersions, "POST", "/models/rollback").models

    def measure_model(self, version: int) -> None:
        """Measure it by the audit as it stands; `models` then has its accuracy."""
        self._job("POST", f"/models/{version}/measurements")

    def export_model(self, folder: Path, version: int | None = None) -> None:
        check_model_folder(folder)
        job = self._job("POST", "/model-exports", files.ModelRequest(model_version=version))
        with tempfile.TemporaryDirectory() as scratch:
            self._transport.download(job, Path(scratch, "model.tar"))
            with tarfile.open(Path(scratch, "model.tar")) as archive, replacing(folder) as draft:
                archive.extractall(draft, filter="data")

    def add_class(self, new: projects.NewClass) -> projects.Class:
        return self._call(projects.Class, "POST", "/classes", new)

    def change_class(self, class_id: int, change: projects.ClassChange) -> projects.Class:
        return self._call(projects.Class, "PATCH", f"/classes/{class_id}", change)

    def merge_class(self, class_id: int, into: int) -> projects.Class:
        merge = projects.ClassMerge(into=into)
        return self._call(projects.Class, "POST", f"/classes/{class_id}/merge", merge)

    def add_rule_system(self, new: projects.NewRuleSystem) -> projects.RuleSystem:
        return self._call(projects.RuleSystem, "POST", "/rule-systems", new)

    def change_rule_system(
        self, rule_system: int, change: projects.RuleSystemChange
    ) -> projects.RuleSystem:
        return self._call(projects.RuleSystem, "PATCH", f"/rule-systems/{rule_system}", change)

    def remove_rule_system(self, rule_system: int) -> None:
        self._transport.send("DELETE", f"{self._path}/rule-systems/{rule_system}")

    def add_annotator(self, new: people.NewAnnotator) -> people.AddedAnnotator:
        return self._call(people.AddedAnnotator, "POST", "/annotators", new)

    def annotators(self) -> list[people.Annotator]:
        return self._call(people.Annotators, "GET", "/annotators").annotators

    def change_annotator(self, name: str, change: people.AnnotatorChange) -> people.Annotator:
        return self._call(people.Annotator, "PATCH", _annotator_path(name), change)

    def remove_annotator(self, name: str) -> None:
        """Its keys end. Its answers and ledger lines stay."""
        self._transport.send("DELETE", self._path + _annotator_path(name))

    def revoke_links(self, name: str) -> None:
        """End the annotator's links and browser sessions, but not its keys."""
        self._transport.send("DELETE", f"{self._path}{_annotator_path(name)}/links")

    def lease(
        self,
        count: int = 32,
        *,
        worker: str | None = None,
        wait: float = 0,
        lease_seconds: int | None = None,
        idempotency_key: str | None = None,
    ) -> people.Leases:
        request = people.LeaseRequest(
            count=count, worker=worker, wait=wait, lease_seconds=lease_seconds
        )
        headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
        return self._call(people.Leases, "POST", "/leases", request, headers=headers)

    def open_leases(self) -> list[people.Task]:
        return self._call(people.Leases, "GET", "/leases").tasks

    def renew(self, tasks: Sequence[str], seconds: int | None = None) -> list[people.TaskResult]:
        renewal = people.Renewal(tasks=list(tasks), lease_seconds=seconds)
        return self._call(people.TaskResults, "POST", "/leases/renew", renewal).results

    def release(self, tasks: Sequence[str]) -> list[people.TaskResult]:
        ids = people.LeaseIds(tasks=list(tasks))
        return self._call(people.TaskResults, "POST", "/leases/release", ids).results

    def answer(self, answers: Sequence[people.NewAnswer]) -> list[people.TaskResult]:
        batch = people.NewAnswers(answers=list(answers))
        return self._call(people.TaskResults, "POST", "/answers", batch).results

    def ledger(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[access.Charge]:
        return self._pages(access.Charges, "/ledger", _period(since, until))

    def statement(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> access.Statement:
        return self._call(access.Statement, "GET", "/statement", params=_period(since, until))

    def events(self) -> Iterator[access.Event]:
        return self._pages(access.Events, "/events", {})

    def disclosures(self) -> Iterator[access.Disclosure]:
        return self._pages(access.Disclosures, "/disclosures", {})

    def add_webhook(self, new: webhooks.NewWebhook) -> webhooks.Webhook:
        return self._call(webhooks.Webhook, "POST", "/webhooks", new)

    def webhooks(self) -> list[webhooks.Webhook]:
        return self._call(webhooks.Webhooks, "GET", "/webhooks").webhooks

    def remove_webhook(self, webhook: int) -> None:
        self._transport.send("DELETE", f"{self._path}/webhooks/{webhook}")

    def _call(
        self, kind: type[B], method: str, path: str, body: BaseModel | None = None, **options: Any
    ) -> B:
        return self._transport.call(kind, method, self._path + path, body, **options)

    def _job(
        self, method: str, path: str, body: BaseModel | None = None, on_delay: OnDelay | None = None
    ) -> files.Job:
        return self._transport.wait(self._call(files.Job, method, path, body), on_delay)

    def _fetch(
        self, kind: type[B], path: str, body: BaseModel, out: Path | None, for_excel: bool = False
    ) -> B:
        job = self._job("POST", path, body)
        if out:
            self._transport.download(job, out, for_excel=for_excel)
        return kind.model_validate(job.result)

    def _pages(self, kind: type[BaseModel], path: str, query: dict[str, str]) -> Iterator[Any]:
        (field,) = kind.model_fields
        after = 0
        while page := getattr(
            self._call(kind, "GET", path, params={**query, "after": after}), field
        ):
            yield from page
            after = page[-1].id


def _annotator_path(name: str) -> str:
    return f"/annotators/{quote(name, safe='')}"


def _period(since: datetime | None, until: datetime | None) -> dict[str, str]:
    ends = {"since": since, "until": until}
    return {name: moment.isoformat() for name, moment in ends.items() if moment}
