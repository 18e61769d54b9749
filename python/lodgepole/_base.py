"""scikit-learn's base classes where it is installed, and the little that is needed of them where it is not."""

from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ParamSpec, Self

from lodgepole import _native

__all__ = ["DEFAULTS", "BaseEstimator", "ClassifierMixin", "NotFittedError", "RegressorMixin", "with_checked_names"]

DEFAULTS = {name: default for name, _, default, *_ in _native.parameter_specs()}

if not TYPE_CHECKING and find_spec("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import NotFittedError
else:

    class NotFittedError(ValueError, AttributeError):
        """The estimator was used before `fit`."""

    class ClassifierMixin:
        """Marks an estimator of classes."""

    class RegressorMixin:
        """Marks an estimator of numbers."""

    class BaseEstimator:
        """An object whose settings are its constructor's keywords."""

        def get_params(self, deep: bool = True) -> dict[str, Any]:
            """The settings, by name."""
            return {name: getattr(self, name) for name in DEFAULTS}

        def set_params(self, **params: Any) -> Self:
            """Changes some settings."""
            vars(self).update(params)
            return self

        def __repr__(self) -> str:
            given = {name: repr(value) for name, value in self.get_params().items()}
            changed = (f"{name}={text}" for name, text in given.items() if text != repr(DEFAULTS.get(name)))
            return f"{type(self).__name__}({', '.join(changed)})"


P = ParamSpec("P")


def with_checked_names(function: Callable[P, None]) -> Callable[P, None]:
    """Answers a foreign or misspelt keyword with our name for it.

    A `**kwargs` in the signature could do the same, but would hide mistakes from type checkers.
    """

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        _native.check_names(list(kwargs))
        function(*args, **kwargs)

    return checked
