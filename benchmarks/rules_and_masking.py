"""Times keyword matching, masking and the sharing rule on made-up transactions."""

import argparse
import time

import polars as pl

from askless.domain.groups import with_groups
from askless.privacy.masking import mask
from askless.privacy.sharing import as_shown, held_by_many
from askless.sources.specs import KeywordRules
from askless.sources.systems import open_rule_system
from askless.synthetic import generate, keyword_table


def timed(name, work):
    wall, processor = time.perf_counter(), time.process_time()
    result = work()
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{name:<10} {wall:6.1f} s, {processor:6.1f} s of processor time", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=7_700_000)
    count = parser.parse_args().rows
    keywords = [{"pattern": keyword, "label": name} for keyword, name in keyword_table().rows()]
    rules = open_rule_system(KeywordRules(keywords=keywords))

    rows = timed("generate", lambda: generate(count))
    codes = timed("keywords", lambda: rules.look_up(rows, "benchmark"))
    texts = rows.select(pl.col("text").unique())
    timed("mask", lambda: texts.select(mask(pl.col("text"))))
    shared = timed(
        "sharing", lambda: held_by_many([as_shown(rows["text"])], rows["account"]).arg_true()
    )

    groups = with_groups(rows)["group"].n_unique()
    print(f"{count:,} rows, {len(texts):,} distinct texts, {groups:,} groups")
    print(f"Rules right: {codes.eq_missing(rows['label']).mean():.1%}")
    print(f"Shareable: {len(shared) / count:.1%}")


if __name__ == "__main__":
    main()
