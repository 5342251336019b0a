"""Where each data set comes from, under what licence, and how to fetch it."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from askless.errors import UnavailableError


@dataclass(frozen=True)
class Publisher:
    credit: str
    licence: str
    page: str
    files: dict[str, str]  # each file's name in the downloads, and its address
    any_files_do: bool = False  # files of the user's own choice and names replace these


def _on_github(repository: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/HEAD/{quote(path)}"


_CROWD = {"dog": "s4_Dog data", "face": "s4_Face Sentiment Identification"}

PUBLISHERS = {
    "toronto": Publisher(
        "City of Toronto, PCard Expenditures 2011-2021",
        "Open Government Licence - Toronto, according to a third party",
        "https://open.toronto.ca/dataset/pcard-expenditures/",
        # A third party's copy of those years. The City's own workbooks can be put in its place.
        {"pcard.zip": "https://github.com/Comp3220Group6/PCard-Visualization-App/archive/HEAD.zip"},
        any_files_do=True,
    ),
    "banking77": Publisher(
        "Casanueva et al. 2020, PolyAI",
        "CC BY 4.0",
        "https://github.com/PolyAI-LDN/task-specific-datasets",
        {
            name: _on_github("PolyAI-LDN/task-specific-datasets", f"banking_data/{name}")
            for name in ("train.csv", "test.csv")
        },
    ),
    "trec": Publisher(
        "Questions by Li and Roth, rules by Awasthi et al. 2020",
        "the repository is Apache-2.0",
        "https://github.com/awasthiabhijeet/Learning-From-Rules",
        {
            name: _on_github("awasthiabhijeet/Learning-From-Rules", f"data/TREC/{name}")
            for name in ("train.txt", "valid.txt", "test.txt", "rule.txt")
        },
    ),
    "crowd": Publisher(
        "Votes collected by Zheng et al. 2017",
        "not stated",
        "https://github.com/zhydhkcws/crowd_truth_infer",
        {
            f"{task}-{name}": _on_github("zhydhkcws/crowd_truth_infer", f"datasets/{folder}/{name}")
            for task, folder in _CROWD.items()
            for name in ("answer.csv", "truth.csv")
        },
    ),
}


def fetch(name: str, folder: Path, mirror: str | None = None) -> None:
    """Download those of a data set's files that the folder lacks, each whole or not at all."""
    publisher = PUBLISHERS[name]
    if publisher.any_files_do and any(folder.glob("[!.]*")):
        return
    folder.mkdir(parents=True, exist_ok=True)
    for file, address in publisher.files.items():
        if not (folder / file).exists():
            _download(f"{mirror.rstrip('/')}/{name}/{file}" if mirror else address, folder / file)


def _download(address: str, file: Path) -> None:
    unfinished = file.with_name(f".{file.name}.partial")
    try:
        with httpx.stream("GET", address, follow_redirects=True, timeout=60) as reply:
            reply.raise_for_status()
            with unfinished.open("wb") as written:
                written.writelines(reply.iter_bytes())
        unfinished.replace(file)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise UnavailableError(
            f"Could not fetch {address} ({cause}). Download it yourself, and save it as {file}."
        ) from None
    finally:
        unfinished.unlink(missing_ok=True)
