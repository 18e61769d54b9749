"""Gradient-boosted trees that are fast, accurate by default, and the same everywhere."""

from importlib import import_module
from typing import TYPE_CHECKING

from lodgepole._errors import (
    CheckpointError,
    DataError,
    DataTypeError,
    DataWarning,
    LodgepoleError,
    ModelFileError,
    ParameterError,
    WorkerError,
)
from lodgepole._native import __version__

if TYPE_CHECKING:
    from lodgepole import plot as plot
    from lodgepole._base import NotFittedError
    from lodgepole._dataset import Dataset
    from lodgepole._estimator import Estimator
    from lodgepole._explaining import Dependence, Importance
    from lodgepole._file import File
    from lodgepole._functions import cv, load, plan, train
    from lodgepole._recovery import Checkpoint
    from lodgepole._tasks import Classifier, Ranker, Regressor
    from lodgepole._types import CrossValidation, EvalSet, Evaluation, Plan, Round

__all__ = [
    "Checkpoint",
    "CheckpointError",
    "Classifier",
    "CrossValidation",
    "DataError",
    "DataTypeError",
    "DataWarning",
    "Dataset",
    "Dependence",
    "Estimator",
    "EvalSet",
    "Evaluation",
    "File",
    "Importance",
    "LodgepoleError",
    "ModelFileError",
    "NotFittedError",
    "ParameterError",
    "Plan",
    "Ranker",
    "Regressor",
    "Round",
    "WorkerError",
    "__version__",
    "cv",
    "load",
    "plan",
    "train",
]

# These bring in NumPy and scikit-learn, which take far longer to import than the command line takes to start.
_DEFERRED = {
    "_base": ["NotFittedError"],
    "_dataset": ["Dataset"],
    "_estimator": ["Estimator"],
    "_explaining": ["Dependence", "Importance"],
    "_file": ["File"],
    "_functions": ["cv", "load", "plan", "train"],
    "_recovery": ["Checkpoint"],
    "_tasks": ["Classifier", "Ranker", "Regressor"],
    "_types": ["CrossValidation", "EvalSet", "Evaluation", "Plan", "Round"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "plot":
            return import_module(f"{__name__}.plot")
        for module, names in _DEFERRED.items():
            if name in names:
                globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
