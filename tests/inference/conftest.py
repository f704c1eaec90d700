import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def visits():
    """Simulated visits, clustered by clinic. `grade` has three classes, and `y` has two."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "ward": rng.choice(["a", "b", "c"], 600),
            "age": rng.normal(50, 10, 600),
            "dose": rng.lognormal(size=600),
            "clinic": rng.integers(0, 40, 600),
            "w": rng.integers(1, 5, 600),
        }
    )
    logit = (table.age - 50) / 10 + (table.ward == "b") + rng.normal(size=40)[table.clinic]
    table["grade"] = np.digitize(logit + rng.logistic(size=600), [-0.5, 1.5])
    table["y"] = (table.grade > 0).astype(int)
    return table
