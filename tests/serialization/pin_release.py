"""Save the models that pin the installed release's file format: `python pin_release.py`.

Run it for each new format version. It skips the models that exist, since those never change.
Between them, the models set every saved field.
"""

import json
import os
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import oddsmith
from oddsmith.serialization.model_file import VERSION

RELEASED = Path(__file__).resolve().with_name("released")
WORDS = "refund late parcel broken help again please bill order the a thanks great".split()  # noqa: SIM905
COSTS = [[0, 1, 4], [2, 0, 1], [6, 2, 0]]
ACTION_COSTS = {truth: dict(enumerate(row)) | {"review": 0.4} for truth, row in enumerate(COSTS)}

# name: (target, keywords of fit, keywords of DataFrame.to_csv)
CASES = {
    "european": (
        "outcome",
        {"weight": "weight", "group": "branch", "min_recall": 0.8, "encoding": "cp1252"}
        | {"missing": {"visits": ["999"]}, "ignore": "grade,flag"},
        {"sep": ";", "decimal": ",", "encoding": "cp1252"},
    ),
    "headerless": (
        "13",
        {"no_header": True, "linear": True, "l1_ratio": 0.5, "miss_cost": 4}
        | {"features": "1,2,3,4", "positive": ["1", "2"]},
        {"header": False, "sep": "\t"},
    ),
    "cost_table": (
        "grade",
        {"costs": COSTS, "weight": "weight", "features": "amount,city,visits"},
        {},
    ),
    "given_threshold": ("flag", {"threshold": 0.3, "features": "amount,rate", "time": "seen"}, {}),
    "undefined_precision": ("flag", {"threshold": 1, "features": "note", "l1_ratio": 1}, {}),
    "rare_class": ("city", {"features": "rate", "positive": [f"village {x}" for x in "abcde"]}, {}),
    "scorecard": (
        "flag",
        {"binned": True, "increasing": "rate", "by": "city", "min_accuracy": 0.97, "exact": "genes"}
        | {"features": "amount,rate,city,seen,mass,wait,genes,smoker,wave"},
        {},
    ),
    "actions": (
        "grade",
        {"costs": ACTION_COSTS, "features": "mass,wait,genes,smoker,wave", "pair": "mass,genes"},
        {},
    ),
}


def make_table(row_count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    amount = random.lognormal(5, 0.8, row_count).round(2)
    rate = random.uniform(0, 60, row_count).round(1)
    city = random.choice(["Köln", "köln", "Nîmes", "Århus"], row_count).astype(object)
    city[:12] = [f"village {letter}" for letter in "abcdefghijkl"]
    seen = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 20_000, row_count), "h")
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(random.integers(0, 20_000, row_count), "D")
    note = [" ".join(random.choice(WORDS, 8)) for _ in range(row_count)]
    logits = np.cos(2 * np.log(amount)) + rate / 30 + (city == "Nîmes") - 1
    logits += 2 * (seen.day_of_week > 4) + 1.5 * np.cos(seen.month / 2) - 2 * (seen.hour < 8)
    latent = logits + ["refund" in text for text in note] + random.logistic(size=row_count)
    table = pd.DataFrame(
        {
            "amount": amount,
            "rate": [f"{value:.0f}%" for value in rate],
            "city": city,
            "visits": random.choice([0, 1, 2, 3, 5, 8, 999], row_count),
            "seen": seen.strftime("%d/%m/%Y %H:%M"),
            "born": born.strftime("%d.%m.%y"),
            "member": random.choice(["yes", "no"], row_count),
            "test": random.choice(["+", "-"], row_count),
            "note": note,
            "weight": random.choice([0, 0.5, 1, 2], row_count, p=[0.01, 0.33, 0.33, 0.33]),
            "branch": [f"B{number}" for number in random.integers(0, 60, row_count)],
            "outcome": np.where(latent > 1, "lost", "kept"),
            "grade": np.digitize(latent, [-0.5, 1.5]),
            "flag": latent > 1,
        }
    )
    for name in ("amount", "born", "member", "note"):
        table[name] = table[name].mask(random.random(row_count) < 0.05)
    return table.assign(
        mass=[f"{70 + 3 * value:.0f} kg" for value in latent + random.normal(size=row_count)],
        wait=[
            f"{minutes // 60}h {minutes % 60}m" for minutes in random.integers(60, 600, row_count)
        ],
        genes=random.choice(["AA", "Aa", "aa"], row_count),
        smoker=random.integers(0, 2, row_count),
        wave=random.choice(["2021-03-15", "2022-03-15"], row_count),
    )


def pin_case(name: str, directory: Path) -> None:
    target, fit_keywords, csv_keywords = CASES[name]
    make_table(900, seed=0).to_csv("train.csv", index=False, **csv_keywords)
    rows = make_table(100, seed=1)
    rows = rows[(rows.seen.str[:2] < "13") & (rows.born.str[:2] < "13")]  # ambiguous date order
    rows.to_csv(directory / f"{name}.rows.csv", index=False, **csv_keywords)
    pin_model(oddsmith.fit("train.csv", target, **fit_keywords), name, directory)


def pin_migrated_model(directory: Path) -> None:
    """Pin a version 1 model that is saved again, which sets fields that a fit does not."""
    shutil.copy(RELEASED / "v1/european.rows.csv", directory / "migrated.rows.csv")
    pin_model(oddsmith.load(RELEASED / "v1/european.model.json"), "migrated", directory)


def pin_model(model: oddsmith.Model, name: str, directory: Path) -> None:
    model.save(directory / f"{name}.model.json")
    model.write_predictions(directory / f"{name}.rows.csv", directory / f"{name}.scored.csv")
    expected = {"evaluation": model.evaluation.as_dict(), "coefficients": model.coefficients}
    (directory / f"{name}.expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    directory = RELEASED / f"v{VERSION}"
    directory.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", oddsmith.OddsmithWarning)
    with TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        for name in CASES:
            if not (directory / f"{name}.model.json").exists():
                pin_case(name, directory)
        if not (directory / "migrated.model.json").exists():
            pin_migrated_model(directory)
