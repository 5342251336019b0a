"""Print pyproject.toml's dependencies; with `slim`, those above its "Only for learning" line."""

import sys
import tomllib
from pathlib import Path

text = (Path(__file__).parents[1] / "pyproject.toml").read_text()
if sys.argv[1:] == ["slim"]:
    text = text[: text.index("# Only for learning")] + "]"
print(*tomllib.loads(text)["project"]["dependencies"], sep="\n")
