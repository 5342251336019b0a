"""Telling the store what is about to be sent, so that it can count it, log it or refuse it."""

import polars as pl

from askless.sources.replies import Tokens
from askless.v1 import store_pb2 as pb


def departure(
    manifest: pb.Manifest, rule_system: int, revision: int, rows: pl.DataFrame, batch: str = ""
) -> pb.Departure:
    """`rows` come from a `Dispatch` that was made from this manifest."""
    departing = [
        pb.Departing(
            item=row.get("item"),
            id=row["id"],
            fields=row.get("fields"),
            examples=[example["item"] for example in row.get("examples", ())],
        )
        for row in rows.iter_rows(named=True)
    ]
    return pb.Departure(
        project=manifest.project.name,
        rule_system=rule_system,
        revision=revision,
        batch=batch,
        rows=departing,
        sharing=manifest.sharing_folder,
        share_when=manifest.project.share_when,
    )


def tokens_message(tokens: Tokens) -> pb.Tokens:
    return pb.Tokens(input=tokens.input, output=tokens.output)
