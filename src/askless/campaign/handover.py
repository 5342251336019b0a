"""From a campaign in one process to a project of a running askless."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from askless.api.projects import NewProject
from askless.campaign.local_project import LocalProject
from askless.client import Client, ProjectClient
from askless.domain.frames import named
from askless.errors import AsklessError
from askless.learning.labels import UNCLASSIFIABLE


def hand_over(
    local: LocalProject, answers: pl.DataFrame, name: str, budget: float, client: Client | None
) -> ProjectClient:
    """Create the project, and import the rows with the answers as trusted labels."""
    settings, rows = local.settings, local.read.original
    systems = [new for new in settings.rule_systems if new.name not in local.calls]
    own = {"name": name, "budget": budget, "rule_systems": systems}
    new = NewProject(**(dict(settings) | own))

    reading = local.read.layout.options
    if len(answers):
        column = "campaign_label"
        while column in rows:
            column += "_"
        said = answers.select(named("class_id", local.names.by_id, otherwise=UNCLASSIFIABLE))
        labels = pl.repeat(None, len(rows), dtype=pl.String, eager=True).alias(column)
        rows = rows.with_columns(labels.scatter(answers["item"], said.to_series()))
        reading = reading.model_copy(update={"label": column, "trusted": True})

    client = client or Client.from_environment()
    with TemporaryDirectory(prefix="askless-frame-") as folder:
        rows.write_parquet(file := Path(folder, "campaign.parquet"))
        project = client.project(client.create_project(new).name)
        try:
            project.import_files([file], reading)
        except AsklessError:
            with suppress(AsklessError):  # Leave no empty project under the name.
                project.erase()
            raise
    return project
