"""`askless label`: each step is skipped if an earlier run has done it."""

import re
from pathlib import Path

from askless.api.access import NewKey
from askless.api.people import NewAnnotator
from askless.api.projects import NewProject, Project, ProjectChange
from askless.cli.campaign import say_created, start_and_wait
from askless.cli.files import import_with_progress
from askless.cli.output import say
from askless.client import Client
from askless.domain.classes import class_key
from askless.domain.money import money
from askless.errors import ConflictError
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions
from askless.loading.catalog import require_columns

_ANNOTATOR = "me"


def name_for(file: Path) -> str:
    return "-".join(re.findall(r"[^\W_]+", file.stem))[:60] or "transactions"


def set_up(admin: Client, new: NewProject, file: Path, options: ReadOptions) -> str:
    """Returns a link that signs the one annotator in."""
    project = admin.project(new.name)
    if earlier := next((p for p in admin.projects() if p.name == new.name), None):
        _require_same(earlier, new)
        say(f"Resuming the project {new.name!r}.")
        if new.budget > earlier.budget:
            project.change(ProjectChange(budget=new.budget))
        elif new.budget < earlier.budget:
            say(f"Its budget stays {money(earlier.budget)}; `askless budget` lowers it.")
        if new.options.encoder not in ("auto", earlier.options.encoder):
            project.change(ProjectChange.model_validate({"encoder": new.options.encoder}))
    else:
        # A file that cannot be used must not leave an empty project behind.
        columns = read_transactions(file, options).summary.columns
        require_columns((c for rules in new.rule_systems for c in rules.spec.columns), columns)
        say_created(admin.create_project(new))
    import_with_progress(project, [file], options)
    if all(annotator.name != _ANNOTATOR for annotator in project.annotators()):
        project.add_annotator(NewAnnotator(name=_ANNOTATOR, expert=True))
    start_and_wait(project)
    wanted = NewKey(name=_ANNOTATOR, role="annotator", project=new.name, annotator=_ANNOTATOR)
    own = (
        k
        for k in admin.list_keys()
        if (k.name, k.role, k.project) == (_ANNOTATOR, "annotator", new.name)
    )
    return admin.sign_in_link((next(own, None) or admin.create_key(wanted)).id).url


def _require_same(earlier: Project, new: NewProject) -> None:
    """Classes may have been edited since, so one in common is enough."""
    shared = {class_key(c.name) for c in earlier.classes} & {class_key(c.name) for c in new.classes}
    attached = {rules.name for rules in earlier.rule_systems}
    if not shared or any(rules.name not in attached for rules in new.rule_systems):
        raise ConflictError(
            f"The project {new.name!r} exists with other classes or rules. Start another with "
            "--project NAME, or change it with `askless class` and `askless rules`."
        )
