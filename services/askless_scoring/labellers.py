"""A stored model version, put together with its project's rule systems and corrections."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from askless.files.options import Layout
from askless.learning.classifier import Classifier
from askless.learning.conduct import Doubt
from askless.learning.consulting import Rules
from askless.learning.corrections import Corrections
from askless.learning.method import Model
from askless.loading.catalog import class_names, consulted_rules, fetch_spec
from askless.loading.evidence import to_rule_system
from askless.loading.learning import load_model
from askless.loading.rows import answers_from_messages, rows_to_messages
from askless.runtime.rpc.clients import rules_client
from askless.runtime.settings import Settings
from askless.runtime.storage import Storage
from askless.v1 import rules_pb2
from askless.v1 import store_pb2 as pb
from askless.v1.rules_pb2_grpc import RulesStub
from askless.v1.store_pb2_grpc import StoreStub
from askless_scoring.stored_rows import find_with_fields
from askless_scoring.watching import judge

_ROWS_A_CALL = 200  # of a file
_LIVE_SECONDS = 10  # No call to a source begins later.
_LAST_CALL_SECONDS = 5


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: StoreStub
    storage: Storage

    @cached_property
    def rules(self) -> RulesStub:
        return rules_client(self.settings)


def classifier_for(
    services: Services,
    project: pb.Catalog,
    version: pb.ModelVersion,
    *,
    live: bool = False,
    model: Model | None = None,
) -> Classifier:
    """Without corrections. `live` rows must not wait, and add to the doubt in any rule system."""
    consulted = consulted_rules(project, version)
    learned = (row for row in project.rule_systems if row.id in version.rule_systems)
    return Classifier(
        model or load_model(services.storage, version),
        class_names(project),
        [_rules(services, project.name, row, live=live) for row in consulted],
        unasked=[to_rule_system(row) for row in learned if row not in consulted],
    )


def with_corrections(services: Services, project: str, classifier: Classifier) -> Classifier:
    stored = services.store.GetCorrections(pb.ProjectRef(project=project))
    if not stored.items:
        return classifier
    given = pl.DataFrame({"item": list(stored.items), "class_id": list(stored.class_ids)})
    given = given.filter(pl.col("class_id").is_in(list(classifier.names.by_id)))
    rows = find_with_fields(services.storage, stored.manifest, stored.items, classifier.model)
    items = given.join(rows, on="item", maintain_order="left")
    return replace(
        classifier, corrections=Corrections.of(classifier.model, classifier.names, items)
    )


def doubt_in(rules: pb.RuleSystem) -> Doubt:
    return Doubt(rules.doubt, rules.suspended)


def _rules(services: Services, project: str, rules: pb.RuleSystem, *, live: bool) -> Rules:
    system, spec = to_rule_system(rules), fetch_spec(services.store, project, rules.id)
    if spec.is_remote:
        asked = Rules(system, spec, partial(_look_up, services, project, rules, live=live))
    else:
        asked = Rules.called_directly(system, spec)
    if not (live or spec.is_remote):  # A file's own column says nothing about that of other rows.
        return asked
    watch = partial(judge, services.store, project, rules)
    return replace(asked, judge=watch, doubt=doubt_in(rules), optional=live)


def _look_up(
    services: Services,
    project: str,
    rules: pb.RuleSystem,
    rows: pl.DataFrame,
    layout: Layout | None,
    *,
    live: bool,
) -> pl.DataFrame:
    """Through the rules service, which has the cache, the cap and the way to the bank's network."""
    codes: list[pb.Code] = []
    for batch in [rows] if live else rows.iter_slices(_ROWS_A_CALL):
        request = rules_pb2.LookUpRequest(
            project=project,
            rule_system=rules.id,
            revision=rules.revision,
            rows=rows_to_messages(batch),
            suspended=rules.suspended,
            layout=layout.model_dump_json() if layout else "",
            seconds=_LIVE_SECONDS if live else 0,
        )
        timeout = _LIVE_SECONDS + _LAST_CALL_SECONDS if live else None
        codes += services.rules.LookUp(request, timeout=timeout).codes
    return answers_from_messages(codes)
