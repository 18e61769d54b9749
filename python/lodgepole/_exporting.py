"""Taking a model to other runtimes and tools."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from lodgepole import _native
from lodgepole._types import Data, Floats, Path

if TYPE_CHECKING:
    from lodgepole._estimator import Estimator

Format = Literal["onnx", "lightgbm", "json", "c", "python", "sql"]


class Exporting:
    """The estimators' methods for other formats."""

    def export(self, path: Path, format: Format | None = None) -> None:
        """Writes the model for another runtime. If the format cannot hold it, nothing is written.

        Without `format`, the path's extension decides: .onnx, .txt for LightGBM, .json, .c, .py or .sql.
        """
        _native.export(cast("Estimator", self)._model, path, format)

    def transform(self, X: Data) -> Floats:
        """The features that the trees test, which are what a model exported to LightGBM takes.

        They are the columns, with a category as its level's code and a date as seconds since 1970, and then the
        derived features. A missing cell or an unknown level is NaN.
        """
        estimator = cast("Estimator", self)
        return _native.transform(estimator._model, estimator._request(X, None))

    def fit_transform(self, X: Data, y: Data, **arguments: Any) -> Floats:
        """`fit` and then `transform`. Level statistics include each row's own label, so do not train on the result."""
        return cast("Estimator", self).fit(X, y, **arguments).transform(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> NDArray[np.object_]:
        """The name of each column of `transform`. They follow from the model, whatever `input_features` is."""
        return np.array(_native.feature_names(cast("Estimator", self)._model), object)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()  # type: ignore[misc]  # only scikit-learn calls this
        tags.transformer_tags = TransformerTags()
        return tags
