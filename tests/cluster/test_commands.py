"""`--scheduler` and `--memory` select the backend and do not change the results."""

import io
import json

import numpy as np
import pandas as pd
import pytest

PARTITION_GLOB = "parts/*.parquet"


@pytest.fixture
def partition_files(loans, tmp_path):
    """Files with no rows, with one class, and without one of the levels."""
    table = loans(3000)
    (tmp_path / "parts").mkdir()
    first, second, third = table[:1000], table[1000:2000], table[2000:]
    partitions = [first[first.default == "No"], table[:0], second[second.home != "rent"], third]
    for index, partition in enumerate(partitions):
        partition.to_parquet(tmp_path / "parts" / f"{index}.parquet", index=False)


@pytest.fixture(params=["--memory", "--scheduler"])
def backend_flags(request):
    if request.param == "--memory":
        return "--memory", "1MB"
    return "--scheduler", request.getfixturevalue("address")


@pytest.fixture
def run_command(command, partition_files):
    def run(*arguments):
        status, out, errors = command(*arguments)
        assert status == 0, errors
        return out

    return run


@pytest.mark.parametrize(
    "model", [("--target", "default"), ("--target", "home"), ("--target=default", "--l1-ratio=1")]
)
def test_fit_and_predict_match_in_memory_results(run_command, backend_flags, model):
    def fit_and_predict(*flags):
        summary = json.loads(
            run_command("fit", PARTITION_GLOB, *model, "-o", "model.json", "--json", *flags)
        )
        scored = run_command("predict", "model.json", PARTITION_GLOB, "--keep", "loan_id", *flags)
        return summary, pd.read_csv(io.StringIO(scored))

    (expected, expected_scores), (actual, actual_scores) = (
        fit_and_predict(),
        fit_and_predict(*backend_flags),
    )
    pd.testing.assert_frame_equal(actual_scores, expected_scores, atol=1e-6, rtol=0)
    assert actual["confusion"] == expected["confusion"]
    assert actual["metrics"]["log_loss"] == pytest.approx(expected["metrics"]["log_loss"], abs=1e-6)


@pytest.mark.parametrize("covariance_flags", [(), ("--robust",)])
def test_infer_matches_in_memory_results(run_command, backend_flags, covariance_flags):
    def infer_terms(*flags):
        arguments = (
            "infer",
            PARTITION_GLOB,
            "--target",
            "default",
            "--ignore",
            "loan_id",
            "--json",
        )
        estimates = json.loads(run_command(*arguments, *covariance_flags, *flags))["terms"]
        return np.array([[term["coef"], term["se"]] for term in estimates])

    assert infer_terms(*backend_flags) == pytest.approx(infer_terms(), rel=1e-7)


def test_selected_pairs_match_in_memory_results(command, backend_flags, rng, draw_labels, tmp_path):
    a, b, c = rng.normal(size=(3, 3000)).round(3)
    home = np.sort(rng.choice(["own", "rent", "other"], 3000))  # so that files lack levels
    y = draw_labels(2 * a * b + 2 * (home == "rent") * c + 2 * (c > 1))
    table = pd.DataFrame({"a": np.where(a > 2, np.nan, a), "b": b, "c": c, "home": home, "y": y})
    table["weight"] = rng.uniform(1, 2, 3000)
    for start in range(0, 3000, 1000):
        table[start : start + 1000].to_parquet(tmp_path / f"{start}.parquet", index=False)

    def fit_and_predict(*flags):
        arguments = "*.parquet", "--target=y", "--weight=weight", "--test=0.parquet", "--json"
        pairs = json.loads(command("fit", *arguments, "-o", "model.json", *flags)[1])["pairs"]
        assert ["a", "b"] in pairs and ["c", "home"] in pairs
        return pd.read_csv(io.StringIO(command("predict", "model.json", "*.parquet", *flags)[1]))

    actual = fit_and_predict(*backend_flags)
    pd.testing.assert_frame_equal(actual, fit_and_predict(), atol=1e-6, rtol=0)
