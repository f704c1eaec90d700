import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from oddsmith import InputError, infer
from tests.inference.helpers import approx_array, get_columns, infer_with_warning

FORMULA = "y ~ ward * age + bs(np.log(dose), df=4)"


def test_coefficients_and_tests_are_named_by_term(visits):
    result = infer(visits, formula="y ~ C(ward):age + age + C(ward) + bs(dose,df=3)")
    assert [test.column for test in result.tests] == [
        *("age", "C(ward)", "bs(dose, df=3)", "C(ward):age")
    ]
    assert result.table["term"] == [
        *("(Intercept)", "age", "ward=b", "ward=c"),
        *("bs(dose, df=3)[1]", "bs(dose, df=3)[2]", "bs(dose, df=3)[3]"),
        *("ward=b:age", "ward=c:age"),
    ]


@pytest.mark.parametrize(
    "terms",
    [
        "ward * age + bs(dose, df=5)",
        "cr(age, df=4, constraints='center') * ward",
        "bs(age, knots=[45, 55], degree=1, lower_bound=0, upper_bound=100)",
        "ward:age + np.sqrt(dose):age",
        "age:dose + ward:age",
        "ward / C(w)",
        "ward * C(w) - ward:C(w) + I(1 * (age > 50))",
        "(ward + age + np.log1p(dose)) ** 3",
    ],
)
def test_fitted_probabilities_match_statsmodels(terms, visits):
    expected = smf.logit(f"y ~ {terms}", visits).fit(disp=0)
    result = infer(visits, formula=f"y ~ {terms}")
    assert result.df_residual == expected.df_resid
    predictions = np.array(list(result.predict(visits).values())).T
    intervals = expected.get_prediction(visits).summary_frame()
    assert predictions == approx_array(intervals[["predicted", "ci_lower", "ci_upper"]], 1e-6)


def test_multinomial_formula_matches_statsmodels(visits):
    terms = "ward + age + bs(dose, df=4) + ward:age"
    X = formulaic.model_matrix(terms, visits).to_numpy(float)
    expected = sm.MNLogit(visits.grade, X).fit(disp=0)
    result = infer(visits, formula=f"grade ~ {terms}")
    assert result.table["coef"] == approx_array(expected.params.to_numpy().T.ravel(), 1e-6)
    assert result.covariance == approx(expected.cov_params().to_numpy(), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("target", ["y", "grade"])
def test_main_effect_is_tested_without_its_interactions(target, visits):
    tests = infer(visits, formula=f"{target} ~ ward * age + dose").tests
    fits = {
        terms: smf.mnlogit(f"{target} ~ {terms} + dose", visits).fit(disp=0).llf
        for terms in ("ward + age", "age", "ward")
    }
    expected = [2 * (fits["ward + age"] - fits[rest]) for rest in ("age", "ward")]
    assert [test.statistic for test in tests[:2]] == approx(expected, rel=1e-6)


def test_contained_term_states_where_it_applies(visits):
    formula = "y ~ C(ward) * bs(age, df=3, lower_bound=10) + dose * ward + dose * log(w)"
    result = infer(visits, formula=formula)
    terms = ["ward=b", "bs(age, df=3, lower_bound=10)[1]", "dose", "dose:log(w)"]
    expected = ["age=10, dose=0", "ward=a", "log(w)=0, ward=a", None]
    assert [result[term].at for term in terms] == expected


def test_interaction_without_main_effects_has_one_parameter_per_cell(visits):
    result, _ = infer_with_warning("redundant_terms", visits, formula="y ~ ward:C(w)")
    cell_means = visits.groupby(["ward", "w"]).y.transform("mean")
    assert (len(result.terms), result.redundant) == (12, ["ward=c:w=4"])
    assert result.predict(visits)["probability"] == approx(cell_means.to_numpy())


@pytest.mark.parametrize(
    "factor",
    [
        "C(ward, Treatment('b'))",
        "C(ward, Treatment(reference='B'))",
        "C(ward, contr.treatment(base='b'))",
        "C(ward, baseline='b')",
    ],
)
def test_formula_selects_baseline(factor, visits):
    result = infer(visits, formula=f"y ~ {factor}")
    expected = infer(visits, "y", features="ward", baseline="ward=b")
    assert (result.baselines, result.table) == ({"ward": "b"}, expected.table)


@pytest.mark.parametrize("name", ["x", "dose (mg/kg)", "class", "a.b", "1st", "年齢 ~ 'x'"])
def test_quoted_names_work_in_every_position(name, visits):
    table = visits.rename(columns={"dose": name, "y": "is ill"})
    result = infer(table, formula=f"`is ill` ~ `{name}` * ward + np.exp(-`{name}`)")
    expected = infer(visits, formula="y ~ dose * ward + np.exp(-dose)")
    assert result.table["coef"] == approx(expected.table["coef"])
    assert result.tests[0].column == name


def test_formula_must_be_a_string(visits):
    with pytest.raises(TypeError, match="must be a string, not list"):
        infer(visits, formula=["y", "age"])


def test_r_spellings_are_accepted(visits):
    result = infer(visits, formula="y ~ factor(w) + ns(age, knots=c(45, 55)) + (ward + dose)^2")
    expected = infer(visits, formula="y ~ C(w) + ns(age, knots=[45, 55]) + ward * dose")
    assert result.table["coef"] == approx(expected.table["coef"])


def test_dotted_name_is_a_column(visits):
    table = visits.rename(columns={"dose": "dose.mg"})
    expected = infer(visits, formula="y ~ dose + log(dose)").table["coef"]
    assert infer(table, formula="y ~ Q('dose.mg') + log(dose.mg)").table["coef"] == approx(expected)


def test_dot_excludes_roles_and_ignored_columns(visits):
    result = infer(visits, formula="y ~ . - GRADE", group="clinic", ignore="w")
    assert [test.column for test in result.tests] == ["ward", "age", "dose"]


def test_counts_place_knots_as_repeated_rows(visits):
    counted = infer(visits, formula=FORMULA, count="w", margins=True, crude=True)
    table = visits.loc[visits.index.repeat(visits.w)]
    repeated = infer(table, formula=FORMULA, margins=True, crude=True)
    assert pd.DataFrame(counted.table).drop(columns=["term", "at"]).to_numpy(float) == approx(
        pd.DataFrame(repeated.table).drop(columns=["term", "at"]).to_numpy(float),
        rel=1e-6,
        nan_ok=True,
    )
    assert [row.se for row in counted.margins] == approx([row.se for row in repeated.margins])


def test_separated_interaction_uses_firth(visits):
    table = visits.assign(y=visits.y | ((visits.ward == "c") & (visits.w == 4)))
    result, _ = infer_with_warning("separation", table, formula="y ~ ward * C(w)")
    # In a saturated model, Firth's method adds one half to each cell of the table.
    cells = table.groupby(["ward", "w"]).y
    expected = (cells.transform("sum") + 0.5) / (cells.transform("size") + 1)
    assert result.separated == ["ward:C(w)"]
    assert result.predict(table)["probability"] == approx(expected.to_numpy())


@settings(max_examples=5)
@given(st.lists(st.integers(1, 599), max_size=3, unique=True), st.sampled_from([300, 10**6]))
def test_knots_are_invariant_to_partitioning(visits, tmp_path_factory, split_points, sample_rows):
    table = visits.assign(age=visits.age.where(visits.index > 200))  # may empty a partition
    directory = tmp_path_factory.mktemp("partitions")
    for index, rows in enumerate(np.split(np.arange(600), sorted(split_points))):
        table.iloc[rows].to_parquet(directory / f"{index}.parquet", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oddsmith.inference.design_builder.MAX_KNOT_SAMPLE_ROWS", sample_rows)
        whole, split = (infer(each, formula=FORMULA, margins=True) for each in (table, directory))
    assert get_columns(split) == approx_array(get_columns(whole), 1e-6)
    assert [row.se for row in split.margins] == approx([row.se for row in whole.margins])


@pytest.mark.parametrize(
    "term",
    [
        "open(PATH, 'w')",
        "{open(PATH, 'w')}",
        "I(__import__('pathlib').Path(PATH).touch())",
        "np.save(PATH, age)",
        "I(age.to_csv(PATH))",
        "I([open(PATH, 'w') for _ in age])",
        "I((lambda: open(PATH, 'w'))())",
        "bs(age, df=open(PATH, 'w'))",
        "C(ward, Treatment(open(PATH, 'w')))",
        "np.log(age, out=open(PATH, 'w'))",
    ],
)
def test_undocumented_call_is_rejected_without_running(term, visits, tmp_path):
    with pytest.raises(InputError, match="Formula term"):
        infer(visits, formula="y ~ " + term.replace("PATH", repr(str(tmp_path / "created"))))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + dose", "must start with the target"),
        ("", "must start with the target"),
        ("y ~ age +", "'y ~ age \\+' is not valid"),
        ("y ~ age dose", "is not valid"),
        ("y ~ (age", "is not valid"),
        ("y ~ age | dose", "is not valid"),
        ("y ~ bs(age,, df=4)", r"term 'bs\(age,, df=4\)': invalid syntax"),
        ("y ~ agee", "term 'agee'.*Did you mean 'age'"),
        ("y ~ . - agee", "term 'agee'"),
        ("y ~ bs(agee, df=4)", r"term 'bs\(agee, df=4\)'.*Did you mean 'age'"),
        ("y ~ np.log(age - 40)", r"term 'np.log\(age - 40\)' is not a finite number in row \d+"),
        ("y ~ I(age * 9 ** 9 ** 9)", "is not a finite number"),
        ("y ~ np.log(ward)", r"term 'np.log\(ward\)' needs numbers"),
        ("y ~ I(age ^ 2)", r"x \*\* 2"),
        ("y ~ age.__class__", "term 'age.__class__'"),
        ("y ~ age ** 2", r"write I\(age \*\* 2\)"),
        ("y ~ I(1 + scale(`age`))", r"scale\(`age`\) is not allowed"),
        ("y ~ I(age * 1" + "0" * 400 + ")", "is not a finite number"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ 2:age", "term '2'"),
        ("y ~ age - 1", "cannot remove the intercept"),
        ("y ~ age + y", "'y' cannot be in `formula`"),
        ("y ~ w + C(w)", "both as a category and as a number"),
        ("y ~ C(age > 50)", "C takes a column"),
        ("y ~ C(ward, Sum)", "Treatment"),
        ("y ~ C(ward, Treatment('z'))", "'z' cannot be the baseline"),
        ("y ~ bs(age)", "either df or knots"),
        ("y ~ bs(age, df=2)", "at least 3"),
        ("y ~ bs(age, df=10000)", "<= 100"),
        ("y ~ bs(age, dof=4)", "unknown field `dof`"),
        ("y ~ ns(age, df=3, degree=2)", "no argument 'degree'"),
        ("y ~ ns(w, df=9)", r"term 'ns\(w, df=9\)'.*distinct"),
        ("y ~ ns(age, knots=[500])", "distinct and increasing"),
        ("y ~ (age + dose + ward) ** 99", "more than 10,000 terms"),
        ("y ~ " + " * ".join(f"I(age + {k})" for k in range(40)), "more than 10,000 terms"),
        ("y ~ bs(age, df=99):bs(dose, df=99)", "9,802 coefficients"),
    ],
)
def test_invalid_formula_is_rejected(formula, message, visits):
    with pytest.raises(InputError, match=message):
        infer(visits, formula=formula)


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([*"~+-*:/()[]{}`'.,=|^01 ", "**", "age", "ward", "log(", "bs(", "%in%"]),
        max_size=8,
    )
)
@pytest.mark.allow_warnings("redundant_terms", "separation")
def test_any_text_fits_or_raises_input_error(visits, tokens):
    try:
        result = infer(visits[["y", "age", "ward"]], formula="y ~ " + "".join(tokens))
    except InputError as error:
        assert "formula" in str(error).lower()
    else:
        assert result.deviance <= result.null_deviance + 1e-6


def test_ordered_categorical_keeps_its_level_order(visits):
    ward = pd.Categorical(visits.ward, ["unused", "c", "a", "b"], ordered=True)
    result = infer(visits.assign(ward=ward), "y", features="ward")
    assert (result.baselines, result.table["term"][1:]) == ({"ward": "c"}, ["ward=a", "ward=b"])
    overridden = infer(visits.assign(ward=ward), "y", features="ward", baseline="ward=a")
    assert overridden.table["term"][1:] == ["ward=c", "ward=b"]
    assert infer(visits.assign(ward=ward.as_unordered()), "y", features="ward").baselines == {
        "ward": "a"
    }


def test_ordered_target_keeps_its_class_order(visits):
    grade = pd.Categorical.from_codes(visits.grade, ["mild", "moderate", "critical"], ordered=True)
    result = infer(visits.assign(grade=grade), "grade", features="age")
    assert (result.against, result.table["class"][::2]) == ("mild", ["moderate", "critical"])
    assert result.table["coef"] == approx(infer(visits, "grade", features="age").table["coef"])
