"""A table with every kind of column, as records, and its models."""

import warnings
from functools import cache

import numpy as np

import oddsmith

WORDS = ["refund", "late", "parcel", "thanks", "great", "order", "the", "again", "bill", "help"]


def make_records(row_count, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "amount": None if random.random() < 0.05 else round(random.lognormal(4), 2),
            "visits": int(random.choice([0, 1, 2, 3, 5, 999])),
            "discount": f"{random.integers(5, 60)}%",
            "plan": str(random.choice(["basic", "plus", "café"])),
            "opened": f"{random.integers(1, 29):02}/{random.integers(1, 13):02}/2021",
            "note": " ".join(random.choice(WORDS, 7)),
        }
        for _ in range(row_count)
    ]


RECORD = make_records(1)[0]


@cache
def fit_model(target):
    """Fit `churn`, of two classes, or `tier`, of three. `amount` and `plan` interact."""
    records = make_records(900)
    for record, noise in zip(records, np.random.default_rng(1).logistic(size=900), strict=True):
        logit = (np.log(record["amount"] or 50) - 4) * (2 if record["plan"] == "plus" else -1)
        logit += ("refund" in record["note"]) + int(record["opened"][3:5]) / 6 + noise
        logit += int(record["discount"][:-1]) / 30 - min(record["visits"], 5) / 2
        record[target] = "yes" if logit > 1 else "maybe" if logit > 0 and target == "tier" else "no"
    with warnings.catch_warnings(action="ignore", category=oddsmith.OddsmithWarning):
        return oddsmith.fit(records, target, missing="visits=999")
