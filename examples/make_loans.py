"""Writes loans.csv, a table of invented loans. The same seed gives the same file."""

import csv
import datetime
import math
import random
from pathlib import Path

ROWS = 2000
SEED = 7
FIRST_DAY = datetime.date(2021, 1, 1)

# What each level adds to the log odds of a default.
PURPOSES = {"car": -0.5, "home repair": -0.3, "education": 0.0, "medical": 0.3, "debt": 0.5, "business": 0.9}
HOUSING = {"own": -0.5, "mortgage": -0.1, "rent": 0.4}


def make_branches(rng: random.Random) -> dict[str, float]:
    """Eighty invented towns, each with a risk of its own."""
    starts = ["Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine"]
    ends = ["brook", "dale", "field", "ford", "gate", "hill", "mere", "wood"]
    return {start + end: rng.gauss(0, 0.8) for start in starts for end in ends}


def make_loan(rng: random.Random, branches: dict[str, float]) -> dict[str, object]:
    """One row. Its risk has smooth terms, an interaction, a season, and blanks that mean something."""
    issued = FIRST_DAY + datetime.timedelta(days=rng.randrange(3 * 365))
    income = round(rng.lognormvariate(10.8, 0.45), -2)
    amount = round(rng.lognormvariate(9.3, 0.6), -2)
    term = rng.choice([12, 24, 36, 36, 60])
    score = min(850, round(rng.gauss(680, 65)))
    rate = round(max(2.5, 9 + (680 - score) / 35 + term / 30 + rng.gauss(0, 1.2)), 2)
    years = min(35, int(rng.expovariate(1 / 6)))
    purpose = rng.choice(list(PURPOSES))
    housing = rng.choices(list(HOUSING), [2, 4, 4])[0]
    branch = rng.choices(list(branches), [1 / (rank + 5) for rank in range(len(branches))])[0]
    cosigned = rng.random() < 0.2
    income_stated = rng.random() > 0.08

    log_odds = -2.2 + (680 - score) / 45 + 1.3 * math.log(amount / income / 0.22) - 0.06 * (years - 6)
    log_odds += PURPOSES[purpose] + HOUSING[housing] + branches[branch]
    log_odds += 1.2 * (term == 60 and score < 660) + 0.7 * (issued.month in (11, 12))
    log_odds += 1.0 * (not income_stated) - 1.2 * cosigned
    return {
        "issued": issued.isoformat(),
        "amount": int(amount),
        "term_months": term,
        "interest_rate": rate,
        "income": int(income) if income_stated else None,
        "credit_score": score,
        "years_employed": years if rng.random() > 0.05 else None,
        "purpose": purpose,
        "housing": housing if rng.random() > 0.03 else None,
        "branch": branch,
        "cosigned": "true" if cosigned else "false",
        "default": "yes" if rng.random() < 1 / (1 + math.exp(-log_odds)) else "no",
    }


def main() -> None:
    """Writes the table beside this script."""
    rng = random.Random(SEED)
    branches = make_branches(rng)
    loans = [make_loan(rng, branches) for _ in range(ROWS)]
    with Path(__file__).with_name("loans.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(loans[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(loans)


if __name__ == "__main__":
    main()
