"""The state machine, the gRPC contract and the helpers that keep shapes from drifting apart."""

import re
from inspect import signature
from pathlib import Path
from types import SimpleNamespace

import pytest
from google.protobuf.message import Message
from pydantic import BaseModel

from askless.api.projects import Class
from askless_store.queries import shown
from askless_store.rounds.phases import TRANSITIONS, Change, Phase, after
from askless_store.service import STORE
from tests.store.conftest import OPERATIONS

FROM_OUTSIDE = (Change.EVIDENCE, Change.PLAN_OUTDATED, Change.MODEL_OUTDATED, Change.FILES_OUTDATED)


def test_each_method_takes_and_gives_what_its_contract_says():
    contract = (Path(__file__).parents[2] / "proto/askless/v1/store.proto").read_text()
    comments = dict(re.findall(r"rpc (\w+)\(.*;(.*)", contract))
    assert comments.keys() == OPERATIONS.keys()
    for method in STORE.methods:
        own = signature(OPERATIONS[method.name])
        taken, reply = [one.annotation for one in own.parameters.values()], own.return_annotation
        documents = [kind for kind in (*taken, reply) if kind and issubclass(kind, BaseModel)]
        named = re.findall(r"\b[A-Z]\w+", comments[method.name])
        assert [kind.__name__ for kind in documents] == named, method.name
        requests = {kind.__name__ for kind in taken if issubclass(kind, Message)}
        assert requests <= {method.input_type.name}
        message = "Document" if reply in documents else getattr(reply, "__name__", "Empty")
        assert message == method.output_type.name


def test_a_field_that_a_row_lacks_is_an_error():
    with pytest.raises(AttributeError, match="description"):
        shown(Class, SimpleNamespace(parent=None, id=1, name="fuel", descriptoin=""))


def test_a_change_leads_from_a_phase_to_one_other_at_most():
    for change in Change:
        ended = [phase for phases in TRANSITIONS[change] for phase in phases]
        assert len(ended) == len(set(ended))


@pytest.mark.parametrize("start", Phase)
def test_every_phase_can_be_reached_from_every_other(start):
    reached = {start}
    for _ in Phase:
        reached |= {after(phase, change) for phase in reached for change in Change}
    assert reached == set(Phase)


@pytest.mark.parametrize("change", FROM_OUTSIDE)
def test_no_change_is_forgotten_whenever_it_comes(change):
    for phase in Phase:
        for ending in (Change.ROUND_WANTED_NOTHING, Change.ROUND_STOPPED, Change.MEASURED):
            assert after(after(phase, change), ending) not in (Phase.PLANNED, Phase.MEASURING)


def test_only_its_own_end_ends_an_erasure():
    ends = [change for change in Change if after(Phase.ERASING, change) != Phase.ERASING]
    assert ends == [Change.ERASURE_ENDED]
