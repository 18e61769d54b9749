import numpy as np
import pytest

import lodgepole as lp


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    flags = {f"flag{at}": random.integers(0, 2, 30_000) for at in range(24)}
    return flags | {"id": np.arange(30_000), "y": random.normal(size=30_000)}


def test_a_long_job_shares_codes_and_a_short_one_stores_more(table):
    short, long = (lp.plan(table, "y", exclude="id", n_estimators=rounds, max_leaves=4) for rounds in (1, 5000))
    assert "co-coded" in str(long).lower()
    assert long.details["groups"] != short.details["groups"]
    assert long.details["relative_cost"] < 1
    stored = sorted(name for group in long.details["groups"] for name in group["columns"])
    assert stored == sorted(name for name in table if name.startswith("flag"))


def test_workers_add_layouts_and_are_not_contacted(table):
    assert lp.plan(table, "y", exclude="id").details["layouts"] == []
    (only,) = lp.plan(table, "y", exclude="id", workers=["127.0.0.1:1", "127.0.0.1:2"], layout="rows").details[
        "layouts"
    ]
    assert only["layout"]["row_groups"] == 2
    assert only["bytes_a_tree"] > 0


def test_a_foreign_parameter_is_named(table):
    with pytest.raises(lp.ParameterError, match="learning_rate"):
        lp.plan(table, "y", eta=0.1)
