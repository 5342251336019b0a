"""Calls a rule system that speaks JSON over HTTP."""

import secrets
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json

from askless.runtime.endpoints import Endpoint, EndpointError
from askless.runtime.tls import make_tls_context
from askless.sources.fields import http_fields
from askless.sources.remote import MAX_RESPONSE_BYTES, RemoteCaller
from askless.sources.specs import HttpRules


class HttpCaller(RemoteCaller):
    def __init__(self, spec: HttpRules) -> None:
        super().__init__(spec)
        self._spec = spec
        tls = make_tls_context(spec.ca_certificate, spec.client_certificate, spec.client_key)
        self._endpoint = Endpoint(spec.url, tls, spec.timeout)

    def close(self) -> None:
        self._endpoint.close()

    def check(self) -> None:
        try:
            self._post([], secrets.token_hex(16))
        except EndpointError as error:
            if error.status not in (400, 422):  # It may well object to an empty list.
                raise self._down(str(error)) from None

    def _ask(self, rows: pl.DataFrame, key: str) -> pl.Series:
        """Answers that are told apart by id need a call for each row that shares one."""
        if not self._spec.id_path or rows["id"].n_unique() == len(rows):
            return super()._ask(rows, key)
        turns = rows.select(pl.int_range(pl.len()).over("id")).to_series()
        codes = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        for turn in turns.unique().sort():
            places = (turns == turn).arg_true()
            codes = codes.scatter(places, super()._ask(rows[places], f"{key}-{turn + 1}"))
        return codes

    def _call(self, rows: pl.DataFrame, key: str) -> list[object]:
        try:
            content = self._post(http_fields(self._spec, rows).to_dicts(), key)
        except EndpointError as error:
            raise self._down(str(error), error.retry_after) from None
        return self._read_labels(content, rows["id"].cast(pl.String).to_list())

    def _post(self, items: list[dict[str, Any]], key: str) -> bytes:
        body: object = items
        for step in reversed(_steps(self._spec.items_path)):
            body = {step: body}
        headers = {"Idempotency-Key": key}
        if self._spec.auth_secret:
            headers[self._spec.auth_header] = self._spec.auth_secret
        return self._endpoint.post(to_json(body), headers, MAX_RESPONSE_BYTES)

    def _read_labels(self, content: bytes, ids: list[str]) -> list[object]:
        spec = self._spec
        try:
            answer = from_json(content.removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            raise self._down("sent something that is not JSON") from None
        entries = self._follow(answer, spec.labels_path)
        if not isinstance(entries, list):
            raise self._down(f"sent no list at {spec.labels_path!r}")
        if spec.id_path:
            by_id = {str(self._follow(entry, spec.id_path)): entry for entry in entries}
            if by_id.keys() != set(ids) or len(entries) != len(ids):
                raise self._down("sent other ids than it was asked about")
            entries = [by_id[item_id] for item_id in ids]
        return [self._follow(entry, spec.label_path) for entry in entries]

    def _follow(self, value: Any, path: str) -> Any:
        """A null on the way abstains. A missing key must not, or a wrong path would too."""
        for step in _steps(path):
            if value is None:
                break
            if not isinstance(value, dict) or step not in value:
                raise self._down(f"sent an answer without {path!r}")
            value = value[step]
        return value


def _steps(path: str) -> list[str]:
    return path.split(".") if path else []
