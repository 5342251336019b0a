import polars as pl
import pytest
from hypothesis import given, settings, strategies
from lxml import html

from askless.api.evaluation import Evaluation
from askless.api.files import RuleErrors
from askless.api.status import Status
from askless.domain.classes import ClassInfo, ClassNames
from askless.learning.evaluation.scores import score_model
from askless.report import charts
from askless.report.page import render_report
from harness.browsing import HOSTILE

WHEN = "2027-01-02T10:00:00Z"
NOTHING = {
    **dict.fromkeys(("stop_reason", "accuracy", "target_accuracy", "shareable", "model")),
    **dict.fromkeys(("accuracy_version", "latest")),
    **dict.fromkeys(("budget", "spent", "reserved", "audit_answers", "items", "groups"), 0),
    **dict.fromkeys(("encoded_groups", "round", "queued_tasks", "leased_tasks"), 0),
    **{name: [] for name in ("problems", "notes", "measured_against", "annotators", "jobs")},
    **{name: [] for name in ("rule_systems", "imports", "classes", "rounds", "purchases")},
    "project": "cards",
    "state": "draft",
    "activity": "",
    "stuck": False,
    "provisional": True,
}


def busy(name="name"):
    """A status with every part filled in, and `name` wherever a user's words can be."""
    interval = {"low": 0.8, "high": 0.9}
    quality = {"answers": 9, "accuracy": 0.85, "interval": interval, "blocked": name}
    person = {
        **dict.fromkeys(("expert", "external", "show_all_texts", "active", "away"), False),
        "name": name,
        "price": 0.2,
        "fields": [],
        "max_open_leases": 1,
        "answers": 500,
        "skips": 7,
        "spent": 100,
        "seconds_per_answer": 4.25,
        "quality": quality,
        "workers": [quality | {"worker": name}],
    }
    rules = {"id": 1, "name": name, "price": 0.1, "spec": "{}", "lookups": 505, "spent": 50.5}
    rules["suspended"] = False
    file = {"id": 1, "name": name, "items": 9_000, "removed": False}
    filled = {
        "project": name,
        "activity": name,
        "problems": [name],
        "notes": [name],
        "items": 9_000,
        "budget": 200,
        "spent": 150.5,
        "reserved": 10,
        "target_accuracy": 0.95,
        "accuracy": {"low": 0.9, "high": 0.94},
        "by_money": {"accuracy": interval, "currency": name, "rows": 8_000, "audit_answers": 60},
        "newest": {
            "accuracy": {"low": 0.4, "high": 0.7},
            "earlier": interval,
            "fallen": True,
            "start": "2026-12-01",
            "end": "2026-12-31",
            "rows": 700,
            "audit_answers": 20,
        },
        "measured_against": [name],
        "purchases": [
            {"source": name, "noun": "answer", "price": 0.2, "count": 500, "total": 100},
            {"source": name, "noun": "lookup", "price": 0.1, "count": 505, "total": 50.5},
        ],
        "annotators": [person],
        "rule_systems": [
            rules
            | {"spec": {}, "live_lookups": 3, "unknown_codes": {name: 2}, "accuracy": interval}
        ],
        "imports": [file | {"created_at": WHEN, "unfamiliar": 0.1}],
        "classes": [
            {"name": f"{name}_thin", "answers": 2, "rows": 5, "confused_with": None},
            {"name": "sound", "answers": 30, "rows": 900, "confused_with": None},
            {"name": "confused", "answers": 30, "rows": 50, "confused_with": name},
        ],
        "rounds": [
            {"number": 1, "created_at": WHEN, "spent": 0, "low": None, "high": None},
            {"number": 2, "created_at": WHEN, "spent": 100, "low": 0.5, "high": 1},
            {"number": 3, "created_at": WHEN, "spent": 150, "low": 0.9, "high": 0.94},
        ],
    }
    return Status.model_validate(NOTHING | filled)


def rule_errors(name="name"):
    error = dict.fromkeys(("rule_system", "pattern", "rule_label", "label"), name)
    error |= {"example": "DE00123456780000000001", "rows": 4, "money": None}
    error |= {"probability": 0.999, "confirmed": False}
    return RuleErrors(total=70, errors=[error], shared=[error], by_class=[error | {"patterns": 1}])


def evaluation(name="name"):
    classes = [ClassInfo(1, name, parent="p"), ClassInfo(2, "b", parent="p"), ClassInfo(3, "c")]
    rows = pl.DataFrame(
        {"truth": [name, name, "b", "c", None], "label": [name, "b", "b", "b", "c"], "known": True}
    )
    model = score_model(3, rows, ClassNames.of(classes), None)
    facts = {"on": "audit", "rows": 4, "currency": name, "notes": [name], "file": None}
    return Evaluation(models=[model], comparisons=[], **facts)


def text_of(report, section):
    return " ".join(html.fromstring(report).get_element_by_id(section).text_content().split())


def test_it_shows_the_figures_of_the_status():
    report = render_report(busy(), rule_errors())
    assert "90.0% to 94.0% of the labels are right" in text_of(report, "accuracy")
    assert "80.0% to 90.0%" in text_of(report, "accuracy")
    assert "150.5 of a budget of 200" in text_of(report, "spending")
    assert "505 lookups at 0.1 50.5" in text_of(report, "spending")
    assert "Gets no more tasks" in text_of(report, "annotators")
    page = html.fromstring(report)
    watched = [cell.text_content() for cell in page.xpath("//*[@id='classes']//th[@scope]")]
    assert watched == ["confused", "name_thin", "sound"]
    assert "2 of 3 thin or confused" in text_of(report, "classes")
    parts = page.xpath("//*[@id='spending']//rect[@x]")
    assert [(part.get("x"), part.get("width")) for part in parts] == [
        ("0.00%", "50.00%"),
        ("50.00%", "25.25%"),
        ("75.25%", "5.00%"),
    ]
    band = page.xpath("//polygon/@points")[0]
    assert band == "50.00,0.00 75.00,12.00 75.00,20.00 50.00,100.00"


def test_a_pin_shows_beside_the_figures_with_the_latest_version():
    model = {"version": 1, "created_at": WHEN, "method": "default", "pinned": True}
    pinned = {
        "model": model | dict.fromkeys(("sequence", "answers", "lookups"), 0),
        "accuracy_version": 1,
        "latest": {"version": 9, "accuracy": {"low": 0.95, "high": 0.99}},
    }
    report = render_report(Status.model_validate(busy().model_dump() | pinned), None)
    accuracy = text_of(report, "accuracy")
    assert "Version 1 is pinned" in accuracy
    assert "Latest version (9), not in use 95.0% to 99.0%" in accuracy
    assert "Version 1 is pinned" in text_of(report, "classes")
    assert "not the pinned one" in text_of(report, "progress")
    assert "pinned" not in text_of(render_report(busy(), None), "accuracy")


def test_users_words_stay_text_and_the_file_needs_nothing_else():
    report = render_report(
        busy(HOSTILE), rule_errors(HOSTILE), {HOSTILE: [(0, 0.5)]}, evaluation=evaluation(HOSTILE)
    )
    page = html.fromstring(report)
    assert not page.xpath("//img | //script | //b | //link | //*[@src or @href]")
    assert page.findtext(".//title").startswith(HOSTILE)
    assert "url(" not in report


def test_a_validator_gets_every_figure_and_both_levels():
    report = render_report(busy(), None, evaluation=evaluation())
    figures, scores = text_of(report, "validation"), text_of(report, "evaluation")
    assert "from 60 answers on the 8,000 rows with an amount in name" in figures
    assert "2026-12-01 to 2026-12-31 (700 rows); it has fallen from 80.0% to 90.0%" in figures
    assert "By rows50.0% (5.3% to 94.7%) By parent class75.0%" in scores
    assert "Unseen" not in scores
    matrix = html.fromstring(report).xpath("//table[@class='matrix']")[0]
    cells = [[cell.text or "" for cell in line] for line in matrix.xpath("tr")]
    assert cells == [["1. name", "1", "1", ""], ["2. b", "", "1", ""], ["3. c", "", "1", ""]]


def test_the_file_holds_no_transaction_text():
    assert "DE00123456780000000001" not in render_report(busy(), rule_errors())


def test_a_simulation_says_so_and_plots_its_curve():
    curves = {"The model alone": [(0, 0.5), (150, 0.875)]}
    report = render_report(busy(), None, curves, simulated=True)
    assert "simulated" in report
    assert "on a test file: 87.5% at a cost of 150" in text_of(report, "progress")
    assert "simulated" not in render_report(busy(), None)


def test_a_project_with_nothing_in_it_claims_no_accuracy():
    report = render_report(Status.model_validate(NOTHING), None)
    assert "Not measured" in text_of(report, "accuracy")
    assert "%" not in text_of(report, "accuracy")


@settings(derandomize=True, deadline=None)
@given(strategies.floats(1e-6, 1e9), strategies.floats(0, 1))
def test_an_axis_takes_in_its_values_with_few_ticks(cost, share):
    for axis, value in ((charts.axis(0, cost), cost), (charts.share_axis([share]), share)):
        assert -1e-5 <= axis.place(value) <= 1 + 1e-5
        assert 2 <= len(axis.ticks) <= 7
    assert charts.share_axis([share]).ticks[-1] == pytest.approx(1)
