"""Writes the small models that the tests damage. Run it in this folder."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb

rng = np.random.default_rng(0)
frame = pd.DataFrame({"x": rng.normal(size=300), "kind": pd.Categorical(rng.choice(list("abc"), 300))})
labels = (frame.x > 0) * 1 + (frame.kind == "b")

matrix = xgb.DMatrix(frame, labels, enable_categorical=True)
xgb.train({"max_depth": 2, "objective": "reg:tweedie"}, matrix, 1).save_model("xgboost.ubj")
params = {"max_depth": 1, "objective": "multi:softprob", "num_class": 3, "booster": "dart"}
xgb.train(params, matrix, 1).save_model("xgboost.json")

params = {"num_leaves": 3, "objective": "binary", "verbose": -1}
lines = lgb.train(params, lgb.Dataset(frame, labels == 2), 2).model_to_string().splitlines(keepends=True)
with open("lightgbm.txt", "w") as file:
    file.writelines(line for line in lines if not line.startswith("[") or "categorical" in line)
