"""Build the benchmark tasks from the publishers' own files.

Files that are not yet in --downloads are fetched. docs/accuracy.md describes the tasks.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from askless.errors import AsklessError
from benchmarks.tasks import questions, toronto, votes
from benchmarks.tasks.publishers import PUBLISHERS, fetch


def main(given: Sequence[str] | None = None) -> None:
    options = argparse.ArgumentParser("python -m benchmarks.tasks", description=__doc__)
    options.add_argument("--only", nargs="+", choices=PUBLISHERS, default=list(PUBLISHERS))
    options.add_argument("--downloads", type=Path, default=Path(".cache/downloads"))
    options.add_argument("--out", type=Path, default=Path(".cache/tasks"))
    options.add_argument("--mirror", metavar="URL", help="fetch URL/DATA_SET/FILE instead")
    options.add_argument(
        "--themes",
        type=Path,
        help="toronto's classes, as theme,mcc_ranges; default: the commonest codes",
    )
    options.add_argument("--seed", type=int, default=0, help="draws the splits")
    arguments = options.parse_args(given)

    builders = {
        "toronto": lambda folder: toronto.build(folder, arguments.seed, arguments.themes),
        "banking77": lambda folder: questions.banking77(folder, arguments.seed),
        "trec": questions.trec,
        "crowd": votes.build,
    }
    try:
        for name in arguments.only:
            publisher = PUBLISHERS[name]
            print(f"{name}: {publisher.credit}. Licence: {publisher.licence}. {publisher.page}")
            fetch(name, arguments.downloads / name, arguments.mirror)
            for task in builders[name](arguments.downloads / name):
                task.write(arguments.out)
                print(f"  {task.describe()}")
    except (AsklessError, OSError) as error:
        sys.exit(str(error))
    print(f"Give the benchmarks --data {arguments.out}")


if __name__ == "__main__":
    main()
