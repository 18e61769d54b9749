"""The report and its short form, in a real browser."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn import metrics

import lodgepole as lp
from tables import features, loans, numbers, queries

LOANS = loans()
TABLE = features(LOANS)
GRADES = np.digitize(LOANS.amount, np.arange(-1, 3, 0.4))
RANKED, RELEVANCE, QID = queries()
QUICK = {"n_folds": 2, "max_rounds": 25}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

HOSTILE = [
    "</script><script>window.ran=1</script>",
    '"><img src=x onerror="window.ran=1">',
    "</style></title><b>'&amp;",
    "{{ 7*7 }} */ \\n -->",
    "a" * 200,
]

# What spills out of its card or the window, and which of a chart's labels collide.
FAULTS = """() => {
    const box = element => element.getBoundingClientRect(), faults = [];
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    for (const element of document.querySelectorAll(":is(.card, .tile) :is(text, p, h3, .value, .ends span, dd)")) {
        const inner = box(element), outer = box(element.closest(".card, .tile"));
        if (inner.left < outer.left || inner.right > outer.right) faults.push("spills: " + element.textContent);
    }
    for (const plot of document.querySelectorAll(".plot")) {
        const texts = [...plot.querySelectorAll("text")];
        texts.forEach((text, at) => texts.slice(0, at).forEach(other => {
            const a = box(text), b = box(other);
            if (a.left < b.right && b.left < a.right && a.top < b.bottom - 3 && b.top < a.bottom - 3)
                faults.push("collide: " + text.textContent + " and " + other.textContent);
        }));
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    # With neither, Playwright starts the one that `scripts/test` had it install.
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *OFFLINE])


@pytest.fixture(scope="module")
def show(browser):
    """Opens a file, and checks that it fetches nothing, logs nothing, and is laid out well at any width."""
    page, heard = browser.new_page(), []
    page.on("request", lambda request: heard.append(request.url))
    page.on("console", lambda message: heard.append(message.text))

    def open_file(path):
        heard.clear()
        page.goto(path.as_uri())
        for width in (340, 700, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(FAULTS) == [], width
        assert heard == [path.as_uri()]
        assert not re.search(r"\bNaN\b|\binf\b", path.read_text("utf-8"))
        return page

    return open_file


@pytest.mark.parametrize(
    ("model", "X", "y", "roles", "cards"),
    [
        (lp.Classifier(**QUICK), TABLE, LOANS.default, {}, {"ROC curve", "Calibration", "Right and wrong"}),
        (lp.Classifier(**QUICK), TABLE, GRADES, {}, {"ROC curve", "Right and wrong"}),
        (lp.Classifier(**QUICK), TABLE, np.c_[GRADES > 3, GRADES > 6], {}, {"ROC curve", "Calibration"}),
        (lp.Regressor(**QUICK), TABLE, LOANS.amount * 1e9, {}, {"Predicted and actual", "Errors"}),
        (lp.Regressor(**QUICK), TABLE, np.c_[LOANS.amount, GRADES] * 1e-9, {}, {"Errors: target 1"}),
        (lp.Regressor(**QUICK, objective="poisson"), TABLE, GRADES, {"base_margin": GRADES / 9}, {"Poisson deviance"}),
        (lp.Regressor(**QUICK, objective="quantile", quantiles=[0.1, 0.9]), TABLE, GRADES, {}, {"Coverage"}),
        (lp.Ranker(**QUICK), 1.7e12 + RANKED * 30, RELEVANCE, {"qid": QID}, {"What comes first", "NDCG"}),
    ],
)
def test_each_task_with_and_without_rows(show, tmp_path, model, X, y, roles, cards):
    path, always = tmp_path / "report.html", {"Share of what the model learned", "Learning curves on held-out rows"}
    model.fit(X, y, **roles).report(path, X, y, **roles)
    assert set(show(path).locator("h3").all_inner_texts()) >= cards | always | {"Effect on a typical row"}
    model.report(path)
    page = show(path)
    assert set(page.locator("h3").all_inner_texts()) >= always
    assert page.locator("#training polyline").count() >= 2
    assert page.locator("#dependence figure").count() >= 3


def test_the_figures_are_scikit_learn_s(show, tmp_path):
    model, new, weights = lp.Classifier(n_estimators=5).fit(TABLE, LOANS.default), loans(seed=1), 1 + GRADES**2
    model.report(tmp_path / "report.html", new, sample_weight=weights)
    page, probabilities = show(tmp_path / "report.html"), model.predict_proba(new)[:, 1]
    auc = metrics.roc_auc_score(new.default, probabilities, sample_weight=weights)
    assert page.locator(".tile", has_text="AUC").locator(".figure").inner_text() == f"{auc:.3f}"

    def points(title):
        path = page.locator("figure", has_text=title).locator("polyline.c0").get_attribute("points")
        x, y = np.array([point.split(",") for point in path.split()], float).T / 100
        return x, 1 - y

    assert metrics.auc(*points("ROC curve")) == pytest.approx(auc, abs=0.002)
    cells = [int(text.split()[0]) for text in page.locator(".confusion td[class]").all_inner_texts()]
    assert cells == metrics.confusion_matrix(new.default, model.predict(new)).ravel().tolist()


def test_users_text_stays_text(show, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=(600, 5))
    table = pd.DataFrame(np.array(HOSTILE)[codes], columns=HOSTILE).assign(**{"two\nlines\u202e": codes[:, 0]})
    y = pd.Series(np.array(HOSTILE)[codes.sum(axis=1) // 2 % 5], name=HOSTILE[2])
    model = lp.Classifier(n_estimators=3).fit(table, y)
    model.report(tmp_path / "page.html", table, y, title=HOSTILE[0])
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + model._repr_html_(), "utf-8")
    for name in ("cell.html", "page.html"):
        page = show(tmp_path / name)
        assert (page.locator("script, img").count(), page.locator("style").count()) == (0, 1)
        assert page.evaluate("window.ran") is None
        assert set(page.locator(".bars bdi").all_inner_texts()) >= set(HOSTILE[1:])
    assert page.title() == HOSTILE[0]
    assert r"two\nlines\u{202e}" in page.locator("#columns th").all_inner_texts()
    assert set(page.locator(".confusion th bdi").all_inner_texts()) == set(HOSTILE)


@pytest.mark.parametrize("rows", [1, 600])
@pytest.mark.parametrize("estimator", [lp.Regressor, lp.Classifier])
def test_a_model_that_learned_nothing_still_has_a_page(show, tmp_path, estimator, rows):
    X, y = np.ones((600, 2)), np.arange(600) % 2
    estimator(n_estimators=2).fit(X, y).report(tmp_path / "report.html", X[:rows], y[:rows])
    assert "No split in this model has any gain" in show(tmp_path / "report.html").inner_text("main")


def test_a_table_is_not_replaced_by_its_report(tmp_path):
    LOANS.to_csv(path := tmp_path / "loans.csv", index=False)
    model, before = lp.train(path, target="amount", n_estimators=2), path.read_bytes()
    for table in (path, lp.File(path, delimiter=","), tmp_path / "*.csv"):
        with pytest.raises(lp.ParameterError, match="would replace"):
            model.report(path, table)
    model.report(tmp_path / "report.html", path)
    assert path.read_bytes() == before
    assert "Predicted and actual" in (tmp_path / "report.html").read_text("utf-8")


def test_notebooks_get_the_short_form_once_there_is_a_model():
    model = lp.Regressor(n_estimators=2)
    assert "Share of gain" not in model._repr_mimebundle_()["text/html"]
    bundle = model.fit(*numbers())._repr_mimebundle_(include=None, exclude=None)
    assert "Share of gain" in bundle["text/html"]
    assert bundle["text/plain"] == "Regressor(n_estimators=2)"
