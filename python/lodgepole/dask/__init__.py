"""Estimators that train on Dask's workers, where the partitions are, and predict lazily."""

from lodgepole.dask._estimators import Classifier, Ranker, Regressor

__all__ = ["Classifier", "Ranker", "Regressor"]
