"""Training from one table, planning, cross-validation, and loading."""

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from lodgepole import _job, _native, _tables, _workers
from lodgepole._base import DEFAULTS
from lodgepole._estimator import Estimator
from lodgepole._recovery import Checkpoints
from lodgepole._request import Request
from lodgepole._tasks import ESTIMATORS, Classifier, Ranker, Regressor, labels_like
from lodgepole._types import Callback, CrossValidation, Data, Evaluation, Path, Plan, Task


def train(
    data: Data,
    target: str | Sequence[str],
    *,
    weight: str | None = None,
    offset: str | None = None,
    query: str | None = None,
    fold: str | None = None,
    group: str | None = None,
    time: str | None = None,
    exclude: str | Sequence[str] = (),
    positive_class: str | int | bool | None = None,
    threshold: float | None = None,
    drop_missing_target: bool = False,
    eval_set: Data = None,
    task: Task | None = None,
    init_model: Estimator | Path | None = None,
    callbacks: Sequence[Callback] = (),
    checkpoint: Checkpoints = None,
    workers: _workers.Workers = None,
    token_file: Path | None = None,
    layout: str | None = None,
    data_on_workers: bool = False,
    **params: Any,
) -> Classifier | Regressor | Ranker:
    """Trains on one table, as `lodgepole train` does, and returns the estimator that fits the task.

    A `File` in place of a path says how the file is read. A column that looks out of place gets a `DataWarning`.

    Parameters
    ----------
    data : a table with named columns, a `Dataset`, a `File`, or the path of a file, a folder or a pattern
        A file that is too large for `memory_limit` is packed into a temporary one.
    target : the column to predict, or several
    weight, offset, query, fold, group, time : the columns that play these roles
        They are `sample_weight`, `base_margin`, `qid`, `fold`, `groups` and `time` in `fit`. Only the time column
        stays a feature. A table to predict must have the offset column too.
    exclude : names of columns to leave out, or patterns with `*` and `?`
    positive_class : the label to tell from all the others
    threshold : makes a numeric target binary, true where it is greater than this
    drop_missing_target : leaves out rows whose target is missing, which are otherwise an error
    eval_set : a file or table like `data` to score after each round, or a list of them
    task : unset, it follows from the objective, or else from the target and whether there are queries
    init_model, callbacks, checkpoint, workers, token_file, layout : as in `fit`
    data_on_workers : `data` is a path in the workers' data directory, and each reads its own share
        No row comes here, and so there are no `oof_predictions_`.
    **params : the estimators' parameters
    """
    request = Request(
        data, target, params, weight, offset, query, fold, group, time, exclude,
        positive_class, threshold, drop_missing_target, eval_set, task, init_model,
    )  # fmt: skip
    settings = {"token_file": token_file, "layout": layout}
    with _workers.acquired(workers, params, callbacks, not data_on_workers, **settings) as coordinator:
        remote = [request.find(coordinator)] if data_on_workers else []
        job = request.job(remote[0].columns() if remote else request.read(), callbacks, checkpoint)
        (model, out_of_fold, scores), summary = _workers.fit(job, coordinator, remote)
    estimator = ESTIMATORS[model.task](**params)
    estimator._adopt(model, out_of_fold, scores)
    estimator.cluster_summary_ = summary
    return estimator


def plan(
    data: Data, target: str | Sequence[str], *, workers: _workers.Workers = None, layout: str | None = None, **rest: Any
) -> Plan:
    """Says what `train` would do with these arguments, how it would store the table and what it would cost.

    With `workers`, it compares their layouts too. No worker is started or contacted.
    """
    arguments = {field.name: rest.pop(field.name) for field in fields(Request)[3:] if field.name in rest}
    request, cluster = Request(data, target, rest, **arguments), _workers.described(workers, layout=layout)
    choice = ([], "auto", None) if cluster is None else (cluster._words, cluster.layout, cluster.mirror)
    page, details = _native.plan(request.job(request.read()), *choice)
    return Plan(page, json.loads(details))


def cv(
    X: Data,
    y: Data,
    sample_weight: Data = None,
    *,
    base_margin: Data = None,
    qid: Data = None,
    fold: Data = None,
    groups: Data = None,
    time: Data = None,
    task: Task | None = None,
    **params: Any,
) -> CrossValidation:
    """Holds out each of `n_folds` folds in turn, trains a whole model on the rest, and scores it on the fold.

    No held-out row has any say in its model, not even in when to stop. The arguments are those of `fit` and `train`.
    """
    examples = _job.examples(_tables.table(X), y, sample_weight, base_margin, qid, fold=fold, groups=groups, time=time)
    folds, predictions, fold_of_row, classes = _native.cross_validate(_job.Job(examples, params, task))
    return CrossValidation(
        [Evaluation(rows, dict(metrics), confusion) for rows, metrics, confusion in folds],
        _job.squeezed(predictions),
        fold_of_row,
        None if classes is None else labels_like(classes, y),
    )


def load(source: Path | bytes) -> Classifier | Regressor | Ranker:
    """The estimator of a model file, or of its contents. Its settings are those that the model was trained with.

    XGBoost's JSON and UBJSON files and LightGBM's text files are imported, and predict as they do there.
    """
    model = _native.Model(source) if isinstance(source, bytes) else _native.Model.load(source)
    settings = {name: value for name, value in model.parameters().items() if name in DEFAULTS}
    estimator = ESTIMATORS[model.task](**settings)
    estimator._adopt(model, None, [])
    return estimator
