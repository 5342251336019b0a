"""Opening a saved model, of this release or an earlier one."""

from pathlib import Path
from typing import Any, cast

from askless.domain.classes import ClassInfo
from askless.learning.default.calibration import Calibrator
from askless.learning.default.covariance import Kernel
from askless.learning.default.evidence import Memory
from askless.learning.default.feedback import Feedback
from askless.learning.default.fields import Table
from askless.learning.default.kernel import Mix
from askless.learning.default.model import Fitted
from askless.learning.default.released import convert
from askless.learning.default.saving import RELEASED_VERSION, read_parts, version_of
from askless.learning.default.sources import Source
from askless.learning.default.space import Space
from askless.learning.default.tensors import floats
from askless.learning.method import FeatureSpace


def load_model(folder: Path, space: FeatureSpace) -> Fitted:
    if version_of(folder) == RELEASED_VERSION:
        return convert(folder, cast(Space, space))
    parts = read_parts(folder)
    del parts["version"]
    parts |= _tensors({name: parts[name] for name in ("duals", "imputation")}) | {
        "classes": tuple(ClassInfo(**info) for info in parts["classes"]),
        "kernel": Kernel(**parts["kernel"] | {"mix": Mix(**parts["kernel"]["mix"])}),
        "sources": {name: Source(**_tensors(own)) for name, own in parts["sources"].items()},
        "calibrator": Calibrator(**_tensors(parts["calibrator"])),
        "memory": Memory(**parts["memory"]),
        "table": Table(**parts["table"]),
        "feedback": parts["feedback"] and Feedback(**parts["feedback"]),
    }
    return Fitted(space=cast(Space, space), **parts)


def _tensors(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: floats(values).view(values.shape) for name, values in arrays.items()}
