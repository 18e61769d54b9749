"""What the default, averaged model costs beside smaller ones, as a Markdown table."""

import pandas as pd
from measure import best_time
from workloads import WORKLOADS, generate, loss

import lodgepole as lp

SCALE = 0.1
MODELS = [{}, {"n_folds": 1}, {"n_estimators": 300}]


def main() -> None:
    """Fits each model to a tenth of the categorical workload."""
    workload = WORKLOADS["categorical"]
    train, test = generate(workload, SCALE)
    one = pd.DataFrame(test.features)[:1]
    print("| Settings | Boosters | Trees | File (MB) | Fit (s) | Batch (µs a row) | One row (µs) | Test loss |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for settings in MODELS:
        fit, model = best_time(lambda settings=settings: lp.Classifier(**settings).fit(train.features, train.labels), 1)
        batch, predictions = best_time(lambda model=model: model.predict_proba(test.features), 3)
        row, _ = best_time(lambda model=model: model.predict_proba(one), 50)
        cells = [
            ", ".join(f"`{name}={value}`" for name, value in settings.items()) or "defaults",
            len(model.n_rounds_),
            f"{sum(model.n_rounds_):,}",
            f"{len(model.to_bytes()) / 1e6:.1f}",
            f"{fit:.1f}",
            f"{batch * 1e6 / len(test.labels):.1f}",
            f"{row * 1e6:.0f}",
            f"{loss(workload, test.labels, predictions):.4f}",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
