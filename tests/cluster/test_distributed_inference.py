"""Separation constraints and cluster scores are gathered from every partition."""

import numpy as np
import pytest

from oddsmith import OddsmithWarning, infer


@pytest.mark.parametrize("backend_option", ["memory", "scheduler"])
def test_separation_and_clusters_match_in_memory_fit(backend_option, loans, tmp_path, request):
    table = loans(900).assign(branch=np.arange(900) % 50)
    table.loc[table.index[table.default == "Yes"][::40], "home"] = "boat"
    for index, start in enumerate(range(0, 900, 300)):
        table[start : start + 300].to_parquet(tmp_path / f"{index}.parquet", index=False)

    def compute_estimates(**options):
        with pytest.warns(OddsmithWarning, match="'home=boat'"):
            result = infer(
                f"{tmp_path}/*.parquet", "default", features="debt,home", group="branch", **options
            )
        return np.array([result.table[name] for name in ("coef", "se", "low", "high")])

    value = request.getfixturevalue("address") if backend_option == "scheduler" else "1MB"
    assert compute_estimates(**{backend_option: value}) == pytest.approx(
        compute_estimates(), rel=1e-6
    )


@pytest.mark.parametrize("backend_option", ["memory", "scheduler"])
def test_formula_results_match_in_memory_fit(backend_option, loans, tmp_path, request):
    table = loans(900).dropna()
    for index, start in enumerate(range(0, 900, 300)):
        table[start : start + 300].to_parquet(tmp_path / f"{index}.parquet", index=False)

    def compute_estimates(data, **options):
        formula = "default ~ debt * home + bs(np.log(income), df=5)"
        result = infer(data, formula=formula, margins=True, crude=True, predict=data, **options)
        margins = [row.se for row in result.margins]
        crude = [row.crude_odds_ratio for row in result.crude]
        return np.hstack([result.covariance.ravel(), margins, crude, result.predictions["low"]])

    value = request.getfixturevalue("address") if backend_option == "scheduler" else "1MB"
    actual = compute_estimates(f"{tmp_path}/*.parquet", **{backend_option: value})
    assert actual == pytest.approx(compute_estimates(table), rel=1e-6)
