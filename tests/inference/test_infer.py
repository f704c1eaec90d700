import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from oddsmith import InputError, infer
from tests.inference.helpers import approx_array, get_columns, infer_with_warning

HEART_FEATURES = ["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]
TWO_BY_TWO = {"x": [0] * 5 + [1] * 5, "y": [1, 0, 0, 0, 0, 1, 1, 1, 0, 0]}
CELL_COUNTS = {"x": [0, 0, 1, 1], "y": [1, 0, 1, 0], "n": [1, 4, 3, 2]}
FEATURES = ["ward", "age", "dose"]


def build_design_matrix(table, columns=FEATURES):
    blocks = [pd.get_dummies(table[[name]], drop_first=True, dtype=float) for name in columns]
    return sm.add_constant(pd.concat(blocks, axis=1)).to_numpy()


@pytest.mark.parametrize(
    ("entry", "options"),
    [
        ("saheart_glm", {"features": HEART_FEATURES}),
        ("default_glm", {}),
        ("default_balance_glm", {"features": "balance"}),
        ("default_student_glm", {"features": "student"}),
        ("pima_glm", {"no_header": True, "target": "9"}),
        ("titanic_glm", {"features": "Pclass,Sex,Age", "categorical": "Pclass"}),
        ("saheart_hc0", {"features": HEART_FEATURES, "robust": True}),
    ],
)
def test_coefficients_match_r(entry, options, data, reference):
    expected = reference[entry]
    result = infer(data / expected["file"], **{"target": expected["target"]} | options)
    names = [term.replace("=", "") for term in result.table["term"]]
    names = list(expected["se"]) if "no_header" in options else names
    assert sorted(names) == sorted(expected["se"])
    for field in expected.keys() & {"coef", "se", "z", "p"}:
        assert result.table[field] == approx_array([expected[field][name] for name in names], 1e-6)
    for field in expected.keys() & {"rows", "deviance", "null_deviance", "aic", "df_residual"}:
        assert getattr(result, field) == approx(expected[field], rel=1e-9)


def test_firth_estimates_match_r(data, reference):
    expected = reference["endometrial_firth"]
    result, _ = infer_with_warning("separation", data / "endometrial.csv", "HG")
    for field in ("coef", "se", "z", "p"):
        values = [expected[field][term] for term in result.table["term"]]
        assert result.table[field] == approx_array(values, 1e-6)
    assert (result.separated, result.rows) == (["NV"], expected["rows"])
    assert result.deviance == approx(expected["deviance"], rel=1e-9)


def test_profile_limits_match_r(data, reference):
    result = infer(data / "SAheart.data", "chd", features=HEART_FEATURES, profile=True)
    expected = list(reference["saheart_profile_ci"]["exact"].values())
    assert approx_array(expected, 1e-6) == get_columns(result, "low", "high").T


def test_multinomial_fit_matches_r(data, reference):
    expected, wine = reference["wine_multinom"], pd.read_csv(data / "winequality-red.csv", sep=";")
    scaled = ((wine - wine.mean()) / wine.std()).assign(quality=wine.quality)
    result = infer(scaled, "quality")
    for row in result.terms:
        label, term = str(row.label), row.term.replace(" ", ".")
        assert row.coef == approx(expected["coef"][label][term], abs=1e-6)
        assert row.se == approx(expected["se"][label][term], rel=1e-6)
    assert len(result.terms) == 60
    assert (result.deviance, result.aic) == approx((expected["deviance"], expected["aic"]))


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e9, 0), (1e-6, 0), (1, 1.7e9), (1e-90, 0)])
def test_accuracy_is_invariant_to_scale_and_shift(factor, shift):
    result = infer(TWO_BY_TWO | {"x": np.array(TWO_BY_TWO["x"]) * factor + shift}, "y")
    variances = 1 / 1 + 1 / 4, 1 / 3 + 1 / 2  # of the log-odds in each half
    assert (
        approx_array(
            [
                [
                    -np.log(4) - shift * np.log(6),
                    np.sqrt((1 + shift) ** 2 * variances[0] + shift**2 * variances[1]),
                ],
                [np.log(6) / factor, np.sqrt(sum(variances)) / factor],
            ]
        )
        == get_columns(result, "coef", "se").T
    )


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_values_whose_squares_overflow_are_rejected(factor):
    with pytest.raises(InputError, match=r"'x' runs from .* units"):
        infer(TWO_BY_TWO | {"x": np.array(TWO_BY_TWO["x"]) * factor}, "y")


def test_date_coefficient_is_per_day():
    result = infer(TWO_BY_TWO | {"x": ["2024-03-01"] * 5 + ["2024-03-11"] * 5}, "y")
    assert result["x"].coef == approx(np.log(6) / 10)


def test_complete_separation_uses_firth():
    result, values = infer_with_warning("separation", {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, "y")
    assert values["is_complete"]
    assert (result.method, result.separated, result.intervals) == ("firth", ["x"], "profile")
    assert result.table["coef"] == approx([-3.274757, 1.309903], abs=1e-6)


def test_quasi_complete_separation_uses_firth():
    table = TWO_BY_TWO | {"y": [1, 0, 0, 0, 0] + [1] * 5}
    result, values = infer_with_warning("separation", table, "y")
    assert (values["terms"], values["row_count"], values["is_complete"]) == (["x"], 5, False)
    assert result.table["coef"] == approx_array([-np.log(3), np.log(33)])


@pytest.mark.parametrize("level", ["a", "c"])
def test_separated_level_is_reported_even_as_baseline(level, visits):
    table = visits.assign(y=visits.y | (visits.ward == level))
    result, values = infer_with_warning("separation", table, "y", features=FEATURES)
    (reported,) = values["levels"]
    assert (reported["name"], reported["absent_classes"]) == (f"ward={level}", ["False"])
    assert reported["row_count"] == (visits.ward == level).sum()
    assert result.separated == ["ward"]


def test_firth_restarts_from_better_optimum():
    rng = np.random.default_rng(5)
    for _ in range(4):
        X = np.exp(2 * rng.normal(size=(60, 3)))
        table = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": X[:, 0] > X[:, 1]}
        result, _ = infer_with_warning("separation", table, "y")
        assert all(test.statistic > 0 for test in result.tests)


def test_multinomial_separation_error_names_columns(data):
    features = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
    with pytest.raises(InputError, match=r"separated completely by 'bill_length_mm'.*`positive`"):
        infer(data / "penguins.csv", "species", features=features)


@pytest.mark.parametrize("options", [{"robust": True}, {"group": "clinic"}, {"weight": "w"}])
def test_sandwich_never_narrows_firth_intervals(options, visits):
    table = visits.assign(y=visits.y | (visits.ward == "c"), w=7.0)
    model_based, _ = infer_with_warning("separation", table, "y", features=FEATURES)
    robust, _ = infer_with_warning("separation", table, "y", features=FEATURES, **options)
    assert robust.table["coef"] == approx_array(model_based.table["coef"])
    assert (
        get_columns(robust, "se", "high") >= get_columns(model_based, "se", "high") - 1e-7
    ).all()
    assert (get_columns(robust, "low") <= get_columns(model_based, "low") + 1e-7).all()


def test_aliased_terms_are_reported_and_dropped():
    extra = {"copy": TWO_BY_TWO["x"], "flat": [3] * 10, "one": ["k"] * 10, "as": list("pppppqqqqq")}
    result, values = infer_with_warning("redundant_terms", TWO_BY_TWO | extra, "y")
    assert result.redundant == ["copy", "flat", "one", "as=q"]
    assert values == {"terms": ["copy", "as=q"], "determined_by": ["x"]}
    assert get_columns(result) == approx_array(get_columns(infer(TWO_BY_TWO, "y")))


def test_linear_combination_is_aliased_but_near_copy_is_not(visits):
    near_copy = visits.age + np.random.default_rng(0).normal(0, 1e-3, len(visits))
    table = visits.assign(total=visits.age + 0.1 * visits.dose, near_copy=near_copy)
    features = [*FEATURES, "total", "near_copy"]
    result, values = infer_with_warning("redundant_terms", table, "y", features=features)
    assert values["determined_by"] == ["age", "dose"]
    assert result.redundant == ["total"]


def test_outlier_row_does_not_alias_columns(visits):
    table = visits[["age", "dose", "y"]]
    with_outlier = pd.concat([table, pd.DataFrame({"age": [1e9], "dose": [1e9], "y": [1]})])
    assert get_columns(infer(with_outlier, "y")) == approx_array(get_columns(infer(table, "y")))


def test_wald_statistic_equals_squared_z(visits):
    result = infer(visits, "y", features=FEATURES, wald=True)
    assert (result.errors, result.tests[1].statistic) == ("model", approx(result["age"].z ** 2))


@pytest.mark.parametrize("target", ["y", "grade"])
def test_likelihood_ratios_match_statsmodels_refits(target, visits):
    def fit_statsmodels(columns):
        return sm.MNLogit(visits[target].to_numpy(), build_design_matrix(visits, columns)).fit(
            disp=0
        )

    result, full = infer(visits, target, features=FEATURES), fit_statsmodels(FEATURES)
    for test in result.tests:
        reduced = fit_statsmodels([name for name in FEATURES if name != test.column])
        assert test.statistic == approx(2 * (full.llf - reduced.llf), rel=1e-7)
        assert test.df == full.params.size - reduced.params.size
    assert result.table["se"] == approx_array(full.bse.T.ravel())


@pytest.mark.parametrize("target", ["y", "grade"])
@pytest.mark.parametrize("group", [None, "clinic"])
def test_sandwich_errors_match_statsmodels(target, group, visits, monkeypatch):
    monkeypatch.setattr("oddsmith.inference.sandwich.MAX_SCORE_CELLS", 70)
    model = sm.MNLogit(visits[target].to_numpy(), build_design_matrix(visits))
    coef = model.fit(disp=0).params.T.ravel()
    scores, bread = model.score_obs(coef), np.linalg.inv(model.hessian(coef))
    if group:
        scores = pd.DataFrame(scores).groupby(visits.clinic).sum().to_numpy() * np.sqrt(40 / 39)
    covariance = bread @ scores.T @ scores @ bread

    result = infer(visits, target, features=FEATURES, group=group, robust=not group)
    assert result.table["se"] == approx_array(np.sqrt(covariance.diagonal()))
    ward = np.isin(np.arange(len(coef)) % 5, [1, 2])
    wald = coef[ward] @ np.linalg.solve(covariance[ward][:, ward], coef[ward])
    assert (result.test, result.tests[0].statistic) == ("wald", approx(wald))


def test_clustered_errors_with_dense_design(visits):
    clusters = {"groups": visits.clinic, "use_correction": False}
    reference_fit = sm.Logit(visits.y, build_design_matrix(visits, ["age"]))
    errors = reference_fit.fit(disp=0, cov_type="cluster", cov_kwds=clusters).bse * np.sqrt(40 / 39)
    assert infer(visits, "y", features="age", group="clinic").table["se"] == approx_array(errors)


def test_wald_test_is_undefined_with_too_few_clusters(visits):
    table = visits.assign(clinic=visits.clinic % 2)
    result, values = infer_with_warning(
        "few_clusters", table, "y", features=FEATURES, group="clinic"
    )
    assert (values["group_count"], result.tests[0].p) == (2, None)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_sampling_weights_are_scale_invariant(scale, visits):
    X, w = build_design_matrix(visits), visits.w.to_numpy()
    reference_fit = sm.GLM(visits.y, X, sm.families.Binomial(), freq_weights=w).fit(tol=1e-13)
    scores = (
        X.T * w * reference_fit.resid_response.to_numpy()
    ).T @ reference_fit.cov_params().to_numpy()
    result = infer(visits.assign(w=w * scale), "y", features=FEATURES, weight="w")
    assert get_columns(result, "coef", "se") == approx_array(
        [reference_fit.params, np.linalg.norm(scores, axis=0)], 1e-6
    )
    assert (result.test, result.deviance) == ("wald", approx(reference_fit.deviance / w.mean()))


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"group": "clinic"}, {"profile": True}])
@pytest.mark.parametrize("target", ["y", "grade"])
def test_counts_equal_repeated_rows(target, options, visits):
    table = visits.assign(w=visits.w - 1)
    counted = infer(table, target, features=FEATURES, count="w", **options)
    repeated = infer(table.loc[table.index.repeat(table.w)], target, features=FEATURES, **options)
    assert get_columns(counted) == approx_array(get_columns(repeated), 1e-6)
    for name in ("observations", "df_residual", "deviance", "null_deviance", "aic"):
        assert getattr(counted, name) == approx(getattr(repeated, name))
    assert [t.statistic for t in counted.tests] == approx([t.statistic for t in repeated.tests])


def test_counts_determine_minority_class():
    assert infer(CELL_COUNTS | {"y": list("abab")}, "y", count="n").positive == "a"


def test_changing_baselines_reparameterizes_model(visits):
    first = infer(visits, "grade", features=FEATURES)
    other = infer(visits, "grade", features=FEATURES, baseline={"WARD": "B", "grade": 2})
    assert (other.against, other.baselines) == (2, {"ward": "b"})
    assert other["ward=a", 0].coef == approx(first["ward=b", 2].coef)
    assert other.deviance == approx(first.deviance)


def test_levels_sort_numerically_over_complete_rows():
    table = {
        "k": [1, 10, 10, 2, 2, 2, 10],
        "x": [None, 0, 0, 0, 0, 0, 0],
        "y": [0, 0, 1, 0, 1, 1, 1],
    }
    result, _ = infer_with_warning("redundant_terms", table, "y", categorical="k")
    assert (result.rows, result.table["term"]) == (6, ["(Intercept)", "k=10"])
    assert result.diagnostics[0].values == {"row_count": 1, "missing_counts": {"x": 1}}


def test_row_with_missing_group_is_excluded(visits):
    table = visits.assign(clinic=visits.clinic.where(visits.index > 9))
    result = infer(table, "y", features=FEATURES, group="clinic")
    assert (result.rows, result.groups) == (590, 40)


def test_identifier_column_is_rejected(visits):
    table = visits[["age", "y"]].assign(patient_id=np.arange(600))
    with pytest.raises(InputError, match=r"'patient_id' looks like an id.*ignore=\['patient_id'\]"):
        infer(table, "y")
    assert infer(table, "y", numeric="patient_id")["patient_id"].se > 0
    for visit_count in (4, 20):
        with pytest.raises(InputError, match="group='patient_id'"):
            infer(table.assign(patient_id=np.arange(600) // visit_count), "y")


def test_intercept_only_model():
    result = infer(TWO_BY_TWO, "y", ignore="x", profile=True)
    assert result.table["coef"] == approx_array([np.log(4 / 6)])


@settings(max_examples=8)
@given(st.lists(st.integers(1, 599), max_size=4, unique=True), st.booleans())
@pytest.mark.allow_warnings("separation")
def test_result_is_invariant_to_partitioning(visits, tmp_path_factory, split_points, separated):
    table = visits.assign(y=visits.y | (separated & (visits.ward == "c"))).sort_values(
        ["y", "ward"]
    )
    directory = tmp_path_factory.mktemp("parts")
    for index, rows in enumerate(np.split(np.arange(600), sorted(split_points))):
        table.iloc[rows].to_parquet(directory / f"{index}.parquet", index=False)
    whole, partitioned = (
        infer(data, "y", features=FEATURES, group="clinic")
        for data in (table, f"{directory}/*.parquet")
    )
    assert get_columns(partitioned) == approx_array(get_columns(whole), 1e-6)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"n": [1, 4, 2.5, 2]}, {"count": "n"}, "row 3: a count must be a whole number"),
        ({}, {"count": "n", "weight": "x"}, "not both"),
        ({}, {"robust": True, "group": "n"}, "not both"),
        ({}, {"profile": True, "robust": True}, "`profile` or `robust`, not both"),
        ({}, {"baseline": "x"}, "COLUMN=LEVEL"),
        ({}, {"baseline": "x=1", "ignore": "n"}, "categorical='x'"),
        ({}, {"baseline": "x=7", "categorical": "x", "ignore": "n"}, "'7' cannot be the baseline"),
        ({}, {"baseline": "n=1", "ignore": "n"}, "not in the model"),
        ({}, {"features": "x,y"}, "cannot be in `features`"),
        ({"n": [None, 1, None, 2]}, {}, "No row of class '1' .* 2 in 'n'"),
        ({"n": [None] * 4}, {}, "'n' looks like an empty column"),
        ({"n": [1] * 4}, {"group": "n"}, "two groups"),
    ],
)
def test_invalid_input_is_rejected(change, options, message):
    with pytest.raises(InputError, match=message):
        infer(CELL_COUNTS | change, "y", **options)


@pytest.mark.parametrize(
    ("level_count", "options", "message"),
    [
        (2_500, {}, "more than 2,000 levels"),
        (2_000, {}, "2,001 coefficients, and the limit for infer is 2,000.*'k' has 1,999 terms"),
        (600, {"profile": True}, "the limit for `profile` is 500"),
    ],
)
def test_coefficient_limits_are_enforced(level_count, options, message):
    rows = np.arange(6_000)
    table = {"k": rows % level_count, "x": np.sin(rows), "y": rows // level_count % 2}
    with pytest.raises(InputError, match=message):
        infer(table, "y", categorical="k", **options)
