"""The matplotlib figures hold the model's numbers, and can be drawn."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import lodgepole as lp
from tables import features, loans, quick_script

matplotlib.use("agg")

# matplotlib fails on this name if it reads it as a formula.
PRICE = r"$\nonsense{$"
LOANS = loans().rename(columns={"income": PRICE})
TABLE = features(LOANS)


@pytest.fixture(scope="module")
def model():
    return lp.Classifier(n_folds=2, max_rounds=20).fit(TABLE, LOANS.default)


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    pyplot.close(figure)
    return figure.axes[0]


def test_importance(model):
    ax = drawn(lp.plot.importance(model, top=3))
    widths = np.reshape([bar.get_width() for bar in ax.patches], (2, 3)).sum(axis=0)
    assert widths == pytest.approx(sorted(model.feature_importances_)[:-4:-1])
    shuffled = model.permutation_importance(TABLE, LOANS.default)
    widths = [bar.get_width() for bar in drawn(lp.plot.importance(shuffled)).patches]
    assert widths == pytest.approx(list(shuffled.ranked().values()))


def test_curves(model):
    last = [line.get_ydata()[-1] for line in drawn(lp.plot.curves(model)).lines]
    assert np.mean(last) == pytest.approx(model.evals_result_["validation"]["log_loss"][-1])
    with pytest.raises(lp.ParameterError, match="log_loss"):
        lp.plot.curves(model, "auc")
    with pytest.raises(lp.DataError, match="no learning curves"):
        lp.plot.curves(lp.Regressor(n_estimators=1).fit(TABLE, LOANS.amount))


@pytest.mark.parametrize("column", [PRICE, "region", "opened"])
def test_dependence_on_the_caller_s_axes(model, column):
    figure, ax = pyplot.subplots()
    assert lp.plot.dependence(model, column, TABLE, ax=ax) is figure
    means = drawn(figure).lines[0].get_data()[column != "region"]
    assert sorted(means) == sorted(model.partial_dependence(column, TABLE).means[:, 1])


def test_a_tree_asks_its_questions_in_the_user_s_words():
    y = 4.0 * (TABLE.region == "north") + TABLE.owner
    model = lp.Regressor(n_estimators=1, learning_rate=1.0, reg_lambda=0.0, max_leaves=3).fit(TABLE, y)
    texts = [text.get_text() for text in drawn(lp.plot.tree(model)).texts]
    assert any(text.startswith("region") for text in texts)
    assert any(text.startswith("owner\n≤ 0") for text in texts)
    assert sum(float(text.split()[-3][:-1]) for text in texts if text.endswith("of rows")) == pytest.approx(100, 0.01)
    assert len(drawn(lp.plot.tree(model, max_depth=0)).texts) == 1
    with pytest.raises(lp.ParameterError, match="no tree 1: there are 1"):
        lp.plot.tree(model, 1)


def test_matplotlib_is_optional():
    code = """
        sys.modules["matplotlib"] = None
        import lodgepole as lp
        lp.Regressor(n_estimators=1).fit([[1], [2]], [1, 2]).importance()
        try:
            lp.plot
        except ImportError as error:
            print(error)
    """
    assert "lodgepole[plot]" in quick_script(code)
