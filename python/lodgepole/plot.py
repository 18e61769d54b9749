"""matplotlib figures of a model. Each function draws on `ax`, or on a new figure, and returns the figure."""

from typing import Any, cast

import numpy as np

from lodgepole._errors import DataError, ParameterError
from lodgepole._estimator import Estimator
from lodgepole._explaining import Importance, explainer, whole
from lodgepole._types import Data

try:
    from matplotlib import dates, pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("lodgepole.plot needs matplotlib: pip install 'lodgepole[plot]'") from error

__all__ = ["curves", "dependence", "importance", "tree"]

_RAISES, _LOWERS, _PLAIN = "#e07b28", "#2a6fbb", "#55708c"
_MOST_LEVELS = 15
_LONGEST_TEXT = 40


def importance(source: Estimator | Importance, *, top: int = 20, ax: Axes | None = None) -> Figure:
    """Bars for the `top` columns: of a model's gain, or of what `importance` or `permutation_importance` gave."""
    found = source if isinstance(source, Importance) else source.importance()
    order = np.argsort(-found.values, kind="stable")[: whole("top", top)]
    ax, places = _axes(ax, 6.4, 1.2 + 0.28 * len(order)), np.arange(len(order))
    if found.raises is not None and found.lowers is not None and found.raises.ndim == 1:
        ax.barh(places, found.raises[order], color=_RAISES, label="raises")
        ax.barh(places, found.lowers[order], left=found.raises[order], color=_LOWERS, label="lowers")
        ax.legend(loc="lower right", frameon=False)
    else:
        spread = None if found.repeats is None else found.repeats.std(axis=0)[order]
        ax.barh(places, found.values[order], xerr=spread, color=_PLAIN)
    if found.raises is not None:
        ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    _name_rows(ax, [found.columns[at] for at in order])
    ax.set_xlabel(found.measure)
    return _figure(ax)


def curves(model: Estimator, metric: str | None = None, *, ax: Axes | None = None) -> Figure:
    """A line for each booster and set of rows that it was scored on, with a dot at the last round that was kept."""
    recorded = [curve for curve in model._model.curves() if curve[4]]
    metrics = list(dict.fromkeys(curve[3] for curve in recorded))
    if not metrics:
        raise DataError("this model has no learning curves: train with n_estimators='auto' or an eval_set")
    metric = metrics[0] if metric is None else metric
    if metric not in metrics:
        raise ParameterError(f"there is no curve of {metric!r}: training recorded {metrics}")
    ax = _axes(ax, 6.4, 4)
    for booster, rounds, rows, _, values in (curve for curve in recorded if curve[3] == metric):
        label = rows if len(model.n_rounds_) == 1 else f"booster {booster}, {rows}"
        kept = [min(rounds, len(values)) - 1]
        ax.plot(range(1, len(values) + 1), values, "o-", markevery=kept, markersize=5, linewidth=1.2, label=label)
    ax.set(xlabel="round", ylabel=_text(metric))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.legend(frameon=False, fontsize="small", ncols=1 + len(ax.lines) // 9)
    return _figure(ax)


def dependence(
    model: Estimator, column: str | int, X: Data = None, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """The model's `partial_dependence` on one column, which takes the other options."""
    found, names = model.partial_dependence(column, X, **options), explainer(model).margin_names()
    if not len(found.values):
        raise DataError(f"there are no values of column {found.column!r} to plot: give an X that has some")
    # The first of two classes would only mirror the second.
    means = found.means.reshape(len(found.values), -1)[:, -len(names) :]
    measure = "margin" if options.get("margins") else "prediction"
    if measure == "prediction" and model._task == "classification":
        measure = f"probability of {_text(names[0])}" if len(names) == 1 else "probability"
    if found.values.dtype == object:
        order = np.argsort(-means[:_MOST_LEVELS, 0], kind="stable")
        ax = _axes(ax, 6.4, 1.4 + 0.3 * len(order))
        lines = ax.plot(means[order], np.arange(len(order)), "o")
        _name_rows(ax, found.values[order].tolist())
        ax.grid(axis="y", alpha=0.3)
        ax.set(xlabel=measure, ylabel=_text(found.column))
    else:
        ax = _axes(ax, 6.4, 4)
        lines = ax.plot(found.values, means, marker="o" if len(means) <= _MOST_LEVELS else "")
        if found.values.dtype.kind == "M":
            ax.xaxis.set_major_formatter(cast(Any, dates).ConciseDateFormatter(ax.xaxis.get_major_locator()))
        ax.set(xlabel=_text(found.column), ylabel=measure)
    if len(names) > 1:
        ax.legend(lines, [_text(name) for name in names], frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return _figure(ax)


def tree(model: Estimator, index: int = 0, *, booster: int = 0, max_depth: int = 4, ax: Axes | None = None) -> Figure:
    """One tree, from left to right, down to `max_depth` splits. A round has one tree for each margin."""
    nodes = explainer(model).tree(whole("booster", booster), whole("index", index))
    depths, ends, waiting = {0: 0}, [], [0]
    while waiting:
        at = waiting.pop()
        split = nodes[at][0]
        if split is None or depths[at] >= whole("max_depth", max_depth):
            ends.append(at)
        else:
            depths[split[0]] = depths[split[0] + 1] = depths[at] + 1
            waiting += [split[0] + 1, split[0]]
    heights = {at: float(place) for place, at in enumerate(ends)}
    deepest, largest = max(depths.values()), max(abs(nodes[at][1]) for at in ends)

    ax = _axes(ax, 2.3 * (deepest + 1), 0.6 + 0.5 * len(ends))
    # Children come after their parents, so going backwards places them first.
    for at in sorted(depths, reverse=True):
        split, value, cover = nodes[at]
        if split is None or at in heights:
            share = f"{cover / nodes[0][2]:.1%} of rows" if nodes[0][2] else "no rows"
            words = f"{value:+.3g}{'' if split is None else ', then more'}\n{share}"
            colour = _blend(_RAISES if value > 0 else _LOWERS, 0.1 + 0.5 * abs(value) / (largest or 1))
        else:
            left, subject, test, missing_left = split
            heights[at] = (heights[left] + heights[left + 1]) / 2
            _branch(ax, depths[at], heights[at], heights[left], "yes, missing" if missing_left else "yes")
            _branch(ax, depths[at], heights[at], heights[left + 1], "no" if missing_left else "no, missing")
            words, colour = f"{_text(subject, 26)}\n{_text(test, 26)}", (0.96, 0.96, 0.97)
        box = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": "#b9c1ca"}
        ax.text(depths[at], heights[at], words, ha="center", va="center", fontsize=8, bbox=box)
    ax.set(xlim=(-0.5, deepest + 0.5), ylim=(len(ends) - 0.4, -0.6))
    ax.set_axis_off()
    return _figure(ax)


def _branch(ax: Axes, depth: int, start: float, end: float, answer: str) -> None:
    ax.plot([depth, depth, depth + 1], [start, end, end], color="#8a94a0", linewidth=1)
    ax.annotate(answer, (depth + 0.36, end), (0, 2), textcoords="offset points", fontsize=7, color="#56626f")


def _blend(colour: str, strength: float) -> tuple[float, ...]:
    """A paler colour that is still opaque, so that it hides the lines behind it."""
    return tuple(1 - strength * (1 - part / 255) for part in bytes.fromhex(colour[1:]))


def _text(name: str, longest: int = _LONGEST_TEXT) -> str:
    """A user's text, on one line. matplotlib would read what lies between two dollar signs as a formula."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name)
    return (shown if len(shown) <= longest else shown[: longest - 1] + "…").replace("$", r"\$")


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [_text(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def _figure(ax: Axes) -> Figure:
    return ax.figure.figure
