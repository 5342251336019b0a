"""Turns rows into what a source is sent. Every row for a language model passes through here."""

from dataclasses import dataclass, field

import polars as pl

from askless.files.fields import pushed_layout
from askless.files.options import Layout
from askless.privacy.payees import payee, payee_columns
from askless.privacy.policy import Policy, merchant_code
from askless.privacy.sharing import as_shown
from askless.sources.examples import EXAMPLE, Examples
from askless.sources.fields import extra_fields, item_fields
from askless.sources.prompts import Briefing
from askless.sources.specs import LanguageModel, RuleSpec

_MOST_CHARACTERS = 1_000  # of a text or a field, which bounds what one row can cost


@dataclass(frozen=True, eq=False)
class Dispatch:
    spec: RuleSpec
    briefing: Briefing = field(default_factory=Briefing)
    policy: Policy = field(default_factory=Policy)
    examples: Examples | None = None

    def outgoing(self, rows: pl.DataFrame, layout: Layout | None = None) -> pl.DataFrame:
        """`rule_rows`, with `may_leave`. Without a layout, they are rows of the API.

        For a language model they have `message`, and the names of the `fields` in it, in place of
        their columns.
        """
        if not isinstance(self.spec, LanguageModel):
            return rows.with_columns(may_leave=True)
        shown = self._shown(self.spec, rows.with_columns(pl.col("text").fill_null("")), layout)
        further = _further_fields(self.spec, rows, shown["mcc"])
        lines = [f"{name}: " + _one_line(pl.lit(values)) for name, values in further]
        names = [pl.when(pl.lit(values).is_not_null()).then(pl.lit(n)) for n, values in further]
        text = _one_line(pl.col("text"))
        return shown.select(
            *(rows[name] for name in ("item", "id") if name in rows),
            may_leave=text.is_not_null(),
            message=pl.when(text.is_not_null()).then(
                pl.concat_str(text, *lines, separator="\n", ignore_nulls=True)
            ),
            fields=pl.concat_list(
                pl.when("is_payee").then(pl.lit("payee")).otherwise(pl.lit("text")), *names
            ).list.drop_nulls(),
        )

    def with_examples(self, batch: pl.DataFrame) -> pl.DataFrame:
        """For `outgoing` rows that are about to be sent."""
        if not isinstance(self.spec, LanguageModel):
            return batch
        if self.examples is None or not self.spec.examples:
            return batch.with_columns(examples=pl.lit([], pl.List(EXAMPLE)))
        texts = batch["message"].str.split("\n").list.first()
        own_items = batch["item"].to_list() if "item" in batch else []
        return batch.with_columns(self.examples.nearest(texts, self.spec.examples, own_items))

    def example_texts(self, rows: pl.DataFrame, layout: Layout | None = None) -> pl.Series:
        """Of answered rows, for `Examples`; null for one that may not be shown.

        An example goes with other items, so it leaves out the purpose, which anyone can write.
        """
        original, layout = _own_columns(rows, layout)
        texts = rows["text"]
        if self.spec.is_restricted:
            texts = self.policy.outgoing(rows, original, layout)["text"]
        elif payee_columns(layout):
            texts = original.select(payee(layout, pl.lit(rows["amount"]))).to_series()
        shown = as_shown(texts) if self.spec.is_outside else texts
        return pl.select(text=_one_line(pl.lit(shown))).to_series()

    def _shown(
        self, spec: LanguageModel, rows: pl.DataFrame, layout: Layout | None
    ) -> pl.DataFrame:
        original, layout = _own_columns(rows, layout)
        if spec.is_outside:
            return self.policy.outgoing(rows, original, layout, show_all_texts=spec.show_all_texts)
        return original.select(text=rows["text"], mcc=merchant_code(layout), is_payee=False)


def _own_columns(rows: pl.DataFrame, layout: Layout | None) -> tuple[pl.DataFrame, Layout]:
    """A message between services leaves out the columns that are empty."""
    original = rows["original"].struct.unnest()
    if layout is None:
        original = original.with_columns(rows["text"])
        return original, pushed_layout(original.columns)
    lacking = (name for name in layout.columns if name not in original)
    return original.with_columns(pl.lit(None, pl.String).alias(name) for name in lacking), layout


def _further_fields(
    spec: LanguageModel, rows: pl.DataFrame, mcc: pl.Series
) -> list[tuple[str, pl.Series]]:
    own = item_fields(rows)
    extra = extra_fields(spec, rows)
    if spec.is_outside:
        extra = {name: as_shown(values) for name, values in extra.items()}
    fields = {"mcc": mcc} | {name: own[name].cast(pl.String) for name in spec.fields} | extra
    return list(fields.items())


def _one_line(cells: pl.Expr) -> pl.Expr:
    """A line break would let a text pose as a further field."""
    return cells.str.replace_all(r"[\p{Cc}\p{Zl}\p{Zp}]+", " ").str.head(_MOST_CHARACTERS)
