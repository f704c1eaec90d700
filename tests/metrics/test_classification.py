import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics as sklearn_metrics

from oddsmith.decision import DecisionOptions, DecisionRule
from oddsmith.errors import InputError

DEFAULT_RULE = DecisionRule(0.5)


def get_values(performance):
    return {name: estimate.value for name, estimate in performance.metrics.items()}


def flatten_estimates(performance):
    return [
        number
        for estimate in performance.metrics.values()
        for number in (estimate.value, estimate.low, estimate.high, estimate.baseline)
        if number is not None
    ]


def make_binary_sample(seed, rows=200, digits=16):
    rng = np.random.default_rng(seed)
    p = rng.beta(1, 2, rows)
    y = (rng.random(rows) < p).astype(int)
    y[:2], p[:2] = [0, 1], [0.1, 0.9]
    return y, p.round(digits), rng.lognormal(size=rows)


def make_multiclass_sample(seed, rows=300, classes=4):
    rng = np.random.default_rng(seed)
    p = rng.multinomial(20, rng.dirichlet(np.ones(classes), rows)) / 20
    y = rng.multinomial(1, 0.8 * p + 0.2 / classes).argmax(axis=1)
    y[:classes], p[:classes] = np.arange(classes), np.eye(classes)
    return y, p, rng.lognormal(size=rows)


@given(st.integers(0, 999), st.integers(2, 400), st.sampled_from([0, 1, 2, 16]), st.booleans())
def test_binary_metrics_match_scikit_learn(seed, rows, digits, weighted):
    y, p, weight = make_binary_sample(seed, rows, digits)
    options = {"sample_weight": weight if weighted else None}
    flagged = p >= 0.5
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(y, flagged, **options),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(y, flagged, **options),
        "precision": sklearn_metrics.precision_score(y, flagged, **options),
        "recall": sklearn_metrics.recall_score(y, flagged, **options),
        "specificity": sklearn_metrics.recall_score(y, flagged, pos_label=0, **options),
        "f1": sklearn_metrics.f1_score(y, flagged, **options),
        "mcc": sklearn_metrics.matthews_corrcoef(y, flagged, **options),
        "auc": sklearn_metrics.roc_auc_score(y, p, **options),
        "average_precision": sklearn_metrics.average_precision_score(y, p, **options),
        "log_loss": sklearn_metrics.log_loss(y, p, **options),
        "brier": sklearn_metrics.brier_score_loss(y, p, **options),
    }
    actual = get_values(DEFAULT_RULE.evaluate(y, p, options["sample_weight"]))
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-12, rel=0)


@pytest.mark.parametrize("classes", [3, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_multiclass_metrics_match_scikit_learn(classes, weighted):
    y, p, weight = make_multiclass_sample(classes, classes=classes)
    options = {"sample_weight": weight if weighted else None}
    predicted, one_hot = p.argmax(axis=1), np.eye(classes)[y]
    each = {
        "precision": sklearn_metrics.precision_score(y, predicted, average=None, **options),
        "recall": sklearn_metrics.recall_score(y, predicted, average=None, **options),
        "f1": sklearn_metrics.f1_score(y, predicted, average=None, **options),
        "auc": sklearn_metrics.roc_auc_score(one_hot, p, average=None, **options),
        "average_precision": sklearn_metrics.average_precision_score(
            one_hot, p, average=None, **options
        ),
    }
    expected = {name: scores.mean() for name, scores in each.items()} | {
        "accuracy": sklearn_metrics.accuracy_score(y, predicted, **options),
        "balanced_accuracy": sklearn_metrics.balanced_accuracy_score(y, predicted, **options),
        "mcc": sklearn_metrics.matthews_corrcoef(y, predicted, **options),
        "log_loss": sklearn_metrics.log_loss(y, p, **options),
        "brier": sklearn_metrics.brier_score_loss(y, p, **options),
    }
    result = DecisionRule().evaluate(y, p, options["sample_weight"])
    actual = get_values(result)
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-12, rel=0)
    for name, scores in each.items():
        by_class = [each.metrics[name].value for each in result.per_class]
        assert by_class == pytest.approx(scores, abs=1e-12, rel=0)
    confusion = sklearn_metrics.confusion_matrix(y, predicted, normalize="all", **options)
    assert result.confusion == pytest.approx(confusion * len(y))


@given(st.integers(0, 999), st.integers(2, 400), st.sampled_from([0, 1, 16]), st.booleans())
def test_ks_matches_scipy(seed, rows, digits, is_reversed):
    y, p, _ = make_binary_sample(seed, rows, digits)
    y = 1 - y if is_reversed else y
    expected = ks_2samp(p[y == 1], p[y == 0], method="exact").statistic
    assert DEFAULT_RULE.evaluate(y, p).metrics["ks"].value == pytest.approx(expected, abs=1e-12)


def test_auc_interval_matches_proc_delong(data, reference):
    import pandas as pd

    table = pd.read_csv(data / "SAheart.data")
    table = table.assign(**{"(Intercept)": 1, "famhistPresent": table.famhist == "Present"})
    score = sum(table[term] * coef for term, coef in reference["saheart_glm"]["coef"].items())
    auc = DEFAULT_RULE.evaluate(table.chd.to_numpy(), 1 / (1 + np.exp(-score.to_numpy()))).metrics[
        "auc"
    ]
    expected = reference["saheart_auc"]
    assert auc.value == pytest.approx(expected["auc"], abs=1e-12)
    assert [auc.low, auc.high] == pytest.approx(expected["delong_ci95"], abs=1e-12)


def test_auc_interval_with_ties_follows_delongs_definition():
    y, p, _ = make_binary_sample(1, digits=1)
    wins = (np.sign(p[y == 1, None] - p[y == 0]) + 1) / 2
    variance = sum(wins.mean(axis=a).var(ddof=1) / wins.shape[1 - a] for a in (0, 1))
    auc = DEFAULT_RULE.evaluate(y, p).metrics["auc"]
    assert auc.high - auc.value == pytest.approx(1.959963984540054 * variance**0.5, abs=1e-12)


def test_proportion_intervals_match_statsmodels_wilson():
    from statsmodels.stats.proportion import proportion_confint

    y, p, _ = make_binary_sample(2)
    result = DEFAULT_RULE.evaluate(y, p)
    (true_negatives, false_positives), (false_negatives, true_positives) = result.confusion
    for name, successes, failures in [
        ("accuracy", true_negatives + true_positives, false_positives + false_negatives),
        ("precision", true_positives, false_positives),
        ("recall", true_positives, false_negatives),
        ("specificity", true_negatives, false_positives),
    ]:
        expected = proportion_confint(successes, successes + failures, method="wilson")
        assert (result.metrics[name].low, result.metrics[name].high) == pytest.approx(expected)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]])
def test_tied_scores_are_independent_of_row_order(order):
    result = DEFAULT_RULE.evaluate(
        np.array([0, 1, 0, 1])[order], np.array([0.1, 0.5, 0.5, 0.9])[order]
    )
    assert result.metrics["auc"].value == 0.875
    assert result.metrics["average_precision"].value == pytest.approx(5 / 6)
    assert result.confusion.tolist() == [[1, 1], [0, 2]]


def test_constant_scores_equal_the_baseline():
    result = DEFAULT_RULE.evaluate(np.arange(10) == 0, np.full(10, 0.1))
    for name, expected in {"auc": 0.5, "average_precision": 0.1, "accuracy": 0.9}.items():
        assert result.metrics[name].value == pytest.approx(expected)
    for estimate in result.metrics.values():
        if None not in (estimate.value, estimate.baseline):
            assert estimate.value == pytest.approx(estimate.baseline)


def test_undefined_metric_is_none_with_reason():
    nothing_flagged = DEFAULT_RULE.evaluate(np.array([0, 1, 0]), np.array([0.1, 0.2, 0.3])).metrics
    assert nothing_flagged["precision"].value is None
    assert nothing_flagged["precision"].reason == "no row is predicted positive"
    assert nothing_flagged["mcc"].value is None
    assert nothing_flagged["recall"].value == 0
    one_class = DEFAULT_RULE.evaluate(np.zeros(3, int), np.array([0.1, 0.2, 0.7])).metrics
    for name in ("recall", "auc", "average_precision", "balanced_accuracy", "mcc"):
        assert one_class[name].value is None
        assert one_class[name].reason


def test_macro_average_reports_omitted_classes():
    p = np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.5, 0.1, 0.4]])
    result = DecisionRule().evaluate(np.arange(3), p)
    assert result.per_class[2].metrics["precision"].value is None
    assert result.metrics["precision"].value == 0.75
    assert "2 of the 3 classes" in result.metrics["precision"].reason


def test_perfect_predictions_have_nonzero_interval_width():
    y = np.arange(10) % 2
    result = DEFAULT_RULE.evaluate(y, y * 0.8 + 0.1).metrics
    assert (result["accuracy"].low, result["accuracy"].high) == pytest.approx((0.7225, 1), abs=1e-4)
    for name in ("balanced_accuracy", "f1", "mcc", "auc", "average_precision"):
        assert result[name].low < 0.9 < result[name].high == 1


def test_integer_weights_match_repeated_rows():
    y, p, counts = np.array([1, 0, 1, 0]), np.array([0.2, 0.2, 0.6, 0.6]), np.array([1, 4, 3, 2])
    rule = DecisionOptions(miss_cost=2).build_rule(2)
    repeated = get_values(rule.evaluate(y.repeat(counts), p.repeat(counts)))
    assert get_values(rule.evaluate(y, p, counts.astype(float))) == pytest.approx(
        repeated, abs=1e-14
    )


@pytest.mark.parametrize("scale", [1e-300, 7.0, 1e305])
@pytest.mark.parametrize(
    ("make_sample", "rule"),
    [(make_binary_sample, DEFAULT_RULE), (make_multiclass_sample, DecisionRule())],
)
def test_metrics_are_invariant_to_weight_scale(make_sample, rule, scale):
    y, p, weight = make_sample(3)
    scaled = flatten_estimates(rule.evaluate(y, p, weight * scale))
    assert scaled == pytest.approx(flatten_estimates(rule.evaluate(y, p, weight)), abs=1e-12)


def test_zero_weight_rows_are_dropped():
    y, p, weight = make_binary_sample(4)
    weight[50:] = 0
    expected = DEFAULT_RULE.evaluate(y[:50], p[:50], weight[:50])
    assert flatten_estimates(DEFAULT_RULE.evaluate(y, p, weight)) == flatten_estimates(expected)
    with pytest.raises(InputError, match="no rows"):
        DEFAULT_RULE.evaluate(y, p, weight * 0)


@pytest.mark.parametrize(
    ("make_sample", "rule"),
    [(make_binary_sample, DEFAULT_RULE), (make_multiclass_sample, DecisionRule())],
)
def test_duplicates_within_groups_do_not_narrow_intervals(make_sample, rule):
    y, p, _ = make_sample(5, 400)
    copies = np.arange(400).repeat(9)
    once = rule.evaluate(y, p)
    grouped = rule.evaluate(y[copies], p[copies], group=copies * 7919)
    assert flatten_estimates(grouped) == pytest.approx(
        flatten_estimates(once), rel=0.005, abs=0.002
    )
    assert grouped.calibration.high == pytest.approx(once.calibration.high, abs=0.05)


def test_cost_baseline_is_cheapest_constant_prediction():
    y, p = np.array([0, 0, 0, 1, 1]), np.array([0.1, 0.1, 0.2, 0.1, 0.9])
    result = DecisionOptions(miss_cost=5).build_rule(2).evaluate(y, p)
    assert result.metrics["cost"].value == pytest.approx(6 / 5)
    assert result.constant_costs == pytest.approx([2, 0.6])
    assert result.metrics["cost"].baseline == pytest.approx(0.6)


@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.floats(0, 1) | st.sampled_from([0.0, 0.5, 1.0]),
            st.floats(1e-6, 1e6),
            st.integers(0, 3),
        ),
        min_size=1,
        max_size=12,
    ),
    st.booleans(),
    st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_estimates_are_finite_and_inside_their_intervals(rows, weighted, grouped):
    y, p, weight, group = map(np.array, zip(*rows, strict=True))
    rule = DecisionOptions(miss_cost=3).build_rule(2)
    result = rule.evaluate(y, p, weight if weighted else None, group if grouped else None)
    for estimate in result.metrics.values():
        assert estimate.value is not None or estimate.reason
        assert estimate.low is None or estimate.low <= estimate.value <= estimate.high

    def encode_finite(array):
        assert type(array) is np.ndarray
        assert np.isfinite(array).all()
        return array.tolist()

    msgspec.json.encode(result, enc_hook=encode_finite)
