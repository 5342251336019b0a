"""The report as one file, and the templates that it shares with the dashboard."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from askless.api.evaluation import Evaluation
from askless.api.files import RuleErrors
from askless.api.status import Status
from askless.report import charts, figures, formats
from askless.report import evaluation as evaluations

STATIC = files("askless.report") / "static"
STYLESHEETS = ("base.css", "report.css")


def environment(*packages: str) -> Environment:
    """The report's templates, and those of `packages`, which build on them."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "askless.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(formats.FILTERS)
    templates.globals.update(charts=charts, figures=figures, evaluations=evaluations)
    return templates


def render_report(
    status: Status,
    rule_errors: RuleErrors | None,
    curves: Mapping[str, Sequence[tuple[float, float]]] | None = None,
    *,
    evaluation: Evaluation | None = None,
    simulated: bool = False,
) -> str:
    """`curves` are series of (cost, accuracy on a test file), by name."""
    template = environment().get_template("report/file.html")
    return template.render(
        status=status,
        rule_errors=rule_errors,
        curves=curves,
        evaluation=evaluation,
        simulated=simulated,
        release=version("askless"),
        now=datetime.now(UTC),
        styles="".join((STATIC / name).read_text(encoding="utf-8") for name in STYLESHEETS),
    )
