"""Every sentence of the report, checked against scikit-learn's metrics and `predict_proba`."""

import json
import re
from html import unescape
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import oddsmith
from oddsmith import report
from tests.claims import ClaimRegistry, assert_rounds_to, parse_number, split_sentences

claims = ClaimRegistry()

SOURCE_FILES = [
    *Path(report.__file__).parent.glob("*.py"),
    *Path(report.__file__).parent.glob("*/*.html"),
]
SOURCE_TEXT = " ".join(unescape("".join(path.read_text("utf-8") for path in SOURCE_FILES)).split())
MIN_SKILL = {"excellent": 0.94, "very good": 0.8, "good": 0.6, "passable": 0.4, "weak": 0}
CAVEAT = ", a difference that could be chance."


def extract_text(markup):
    return " ".join(unescape(re.sub(r"<.*?>", "", markup, flags=re.S)).split())


def verify_page(evaluation, y, p, model=None, table=None, costs=None):
    """Check each sentence outside the warnings, except those that are literal in the source."""
    page = re.search(r"<main.*?</main>", evaluation.html(), re.S)[0]
    classes = np.array(evaluation.classes)
    if p.ndim == 1:
        classes = np.array(sorted(classes, key=lambda label: label == evaluation.positive))
    predicted = classes[
        (p >= evaluation.threshold).astype(int) if p.ndim == 1 else p.argmax(axis=1)
    ]
    y = np.array(y)
    facts = SimpleNamespace(
        y=y,
        p=p,
        classes=classes,
        predicted=predicted,
        is_positive=y == classes[-1],
        evaluation=evaluation,
        costs=costs,
        model=model,
        table=table,
    )
    for section in re.findall(r'<section id="(?:effects|interactions)">.*?</section>', page, re.S):
        for chart in re.findall(r"<figure.*?</figure>", section, re.S):
            verify_effect_chart(facts, chart)
            page = page.replace(chart, "")
    page = re.sub(r'<section id="warnings">.*?</section>', "", page, flags=re.S)
    paragraphs = [
        extract_text(body) for _, body in re.findall(r"<(p|h1)\b[^>]*>(.*?)</\1>", page, re.S)
    ]
    sentences = list(split_sentences(paragraphs))
    for sentence in sentences:
        if sentence.endswith(CAVEAT):
            estimate = evaluation.metrics["accuracy" if costs is None else "cost"]
            assert estimate.low <= estimate.baseline <= estimate.high
        if sentence.removesuffix(".") not in SOURCE_TEXT:
            claims.verify(sentence.replace(CAVEAT, "."), facts)
    return " ".join(sentences)


def compute_cost(facts, threshold):
    miss_cost, false_alarm_cost = facts.costs
    is_flagged = facts.p >= threshold
    return np.where(
        facts.is_positive, miss_cost * ~is_flagged, false_alarm_cost * is_flagged
    ).mean()


def compute_log_odds(facts, outputs, **values):
    """Return each row's log-odds between two classes, with some columns set to `values`."""
    probabilities = facts.model.predict_proba(facts.table.assign(**values))
    first, second = (facts.model.classes.index(label) for label in outputs)
    return np.log(probabilities[:, first] / probabilities[:, second])


def parse_value(facts, column, text):
    if text == "a blank":
        return np.nan
    return parse_number(text) if facts.table[column].dtype.kind in "fi" else text


def compute_change(facts, outputs, column, start, end, **fixed):
    """Return each row's change in log-odds when `column` goes from `start` to `end`."""
    before, after = (compute_log_odds(facts, outputs, **{column: x}, **fixed) for x in (start, end))
    return after - before


def verify_pair_chart(facts, caption, figure):
    """Reproduce the caption's ratio of odds ratios, and check that the heat map has that range."""
    first, second, column, end, start, factor, other, *other_values = re.fullmatch(
        r"The odds ratio(?: of (\w+) against (\w+))? for (\w+) being (.*) rather than (.*) is (.*) "
        r"times as large where (\w+) is (.*) as where it is (.*)\.",
        caption,
    ).groups()
    outputs = (first, second) if first else facts.classes[::-1]

    def compute_interaction(values, other_values):
        values = [parse_value(facts, column, text) for text in values]
        fixed = [{other: parse_value(facts, other, text)} for text in other_values]
        before, after = (compute_change(facts, outputs, column, *values, **each) for each in fixed)
        return after - before

    interaction = compute_interaction([start, end], other_values[::-1])
    assert np.exp(interaction) == pytest.approx(parse_number(factor), rel=0.055)
    [heat_map] = figure["data"]
    corners = {
        figure["layout"][f"{axis}axis"]["title"]["text"]: itemgetter(0, -1)(heat_map[axis])
        for axis in "xy"
    }
    z = np.array(heat_map["z"])
    expected = z[-1, -1] - z[-1, 0] - z[0, -1] + z[0, 0]
    assert compute_interaction(corners[column], corners[other]) == pytest.approx(
        expected, rel=0.02, abs=0.01
    )


def verify_effect_chart(facts, chart):
    """Reproduce the caption's odds ratio, and the plotted ones, from `predict_proba`."""
    name = extract_text(re.search(r"<h3>.*?</h3>", chart)[0])
    caption, *notes = map(extract_text, re.findall(r"<p\b.*?</p>", chart))
    figure = json.loads(re.search(r"data-figure='(.*?)'", chart)[1])
    if " & " in name:
        verify_pair_chart(facts, caption, figure)
        return
    direction, first, second, amount = re.search(
        r"(raises|lowers|multiplies|divides) the odds(?: of (\w+) against (\w+))?"
        r" by ([\d.,]*[\d%]+)",
        caption,
    ).groups()
    outputs = (first, second) if first else facts.classes[::-1]
    size = parse_number(amount)
    stated = {"raises": 1 + size, "lowers": 1 - size, "multiplies": size, "divides": 1 / size}[
        direction
    ]
    match = re.match(r"Going from (?P<start>\S+) to (?P<end>\S+)", caption) or re.match(
        r"(?P<end>.*) rather than (?P<start>.*?) \w+ the odds", caption
    )
    changes = compute_change(
        facts, outputs, name, *(parse_value(facts, name, match[key]) for key in ("start", "end"))
    )
    if "on average" in caption:
        assert changes.mean() == pytest.approx(np.log(stated), abs=0.06 + 0.25 * changes.std())
        return
    assert np.exp(changes) == pytest.approx(stated, rel=0.055)  # two significant digits

    assert notes == ([f"The odds of each class against {second}"] if first else [])
    for trace in (trace for trace in figure["data"] if "customdata" in trace):
        values = trace.get("hovertext", trace["x"])[:2]
        pair = (trace["name"], second) if first else outputs
        expected = np.exp(compute_change(facts, pair, name, *values))
        assert expected == pytest.approx(trace["customdata"][1] / trace["customdata"][0], rel=1e-4)


@claims.register("Oddsmith report · {text} · {} rows", "From {text}: {} rows.")
def check_row_count(facts, _, row_count):
    assert parse_number(row_count) == len(facts.y)


@claims.register("{} rows were used.")
def check_used_row_count(facts, row_count):
    assert parse_number(row_count) == len(facts.y)


@claims.register("Made by Oddsmith {text}.")
def check_version(facts, version):
    assert version == oddsmith.__version__


@claims.register(
    "Read the warning before relying on this.", "Read the {} warnings before relying on this."
)
def check_warning_count(facts, count=1):
    assert int(count) == len(facts.evaluation.warnings)


def assert_grade(grade, skill):
    assert grade == next(name for name, minimum in MIN_SKILL.items() if skill >= minimum)


@claims.register("The model is {text} at telling whether {text} is {text}.")
def check_binary_grade(facts, grade, _, label):
    assert_grade(grade, 2 * metrics.roc_auc_score(facts.is_positive, facts.p) - 1)
    assert label == str(facts.classes[1])


@claims.register("The model is {text} at telling apart the {} classes of {text}.")
def check_multiclass_grade(facts, grade, class_count, _):
    assert_grade(grade, metrics.balanced_accuracy_score(facts.y, facts.predicted, adjusted=True))
    assert int(class_count) == len(set(facts.y))


@claims.register("Of these rows, {} are {text} rather than {text}.")
def check_prevalence(facts, prevalence, *labels):
    assert_rounds_to([prevalence], [facts.is_positive.mean()])
    assert list(labels) == list(map(str, facts.classes[::-1]))


@claims.register(
    "At a threshold of {} the model catches {} of those that are {text}, "
    "and {} of its flags are right."
)
def check_recall_and_precision(facts, threshold, recall, label, precision):
    is_flagged = facts.predicted.astype(str) == label
    expected = [
        facts.evaluation.threshold,
        is_flagged[facts.is_positive].mean(),
        facts.is_positive[is_flagged].mean(),
    ]
    assert_rounds_to([threshold, recall, precision], expected)


@claims.register("With the threshold at {}, the model flags no row at all.")
def check_no_positives(facts, threshold):
    assert facts.p.max() < parse_number(threshold)


@claims.register("At {} it would catch {}, by flagging {} of rows.")
def check_operating_point(facts, threshold, *texts):
    is_flagged = facts.p >= parse_number(threshold)
    assert_rounds_to(texts, [is_flagged[facts.is_positive].mean(), is_flagged.mean()])


@claims.register("It is right on {} of rows, against {} for always saying {text}.")
def check_accuracy(facts, accuracy, baseline, label):
    frequencies = pd.Series(facts.y.astype(str)).value_counts(normalize=True)
    assert_rounds_to(
        [accuracy, baseline], [np.mean(facts.y == facts.predicted), frequencies[label]]
    )
    assert frequencies[label] == frequencies.max()


@claims.register(
    "Its decisions cost {} a row, against {} for flagging everyone and {} for flagging no one."
)
def check_costs(facts, *texts):
    assert_rounds_to(
        texts, [compute_cost(facts, each) for each in (facts.evaluation.threshold, 0, 2)]
    )


@claims.register("On average, its probabilities are {} percentage points from the rates seen.")
def check_calibration_error(facts, text):
    error = facts.evaluation.metrics["calibration_error"].value
    assert_rounds_to([text], [100 * error])
    # The metric's bins are only approximately deciles.
    deciles = np.array_split((facts.p - facts.is_positive)[facts.p.argsort()], 10)
    assert error == pytest.approx(np.mean([abs(each.mean()) for each in deciles]), rel=0.2)


@claims.register("Here that is {}: {text}.")
def check_threshold(facts, threshold, reason):
    miss_cost, false_alarm_cost = facts.costs or (1, 1)
    assert_rounds_to([threshold], [false_alarm_cost / (miss_cost + false_alarm_cost)])
    assert list(map(parse_number, re.findall(r"\d+", reason))) == list(facts.costs or ())


@claims.register("On these rows, {} would have cost {} a row rather than {}.")
def check_empirical_minimum(facts, threshold, *texts):
    costs = [
        compute_cost(facts, each) for each in (parse_number(threshold), facts.evaluation.threshold)
    ]
    assert_rounds_to(texts, costs)
    assert costs[0] < costs[1]


@claims.register("All are about {text}, with the threshold at {}.")
def check_metric_subject(facts, label, threshold):
    assert label == str(facts.classes[1])
    assert_rounds_to([threshold], [facts.evaluation.threshold])


@claims.register("How each column multiplies or divides the odds of {text}.")
def check_effect_subject(facts, label):
    assert label == facts.model.positive


@claims.register("Each class against the rest.")
def check_class_count_is_small(facts):
    assert len(facts.classes) <= 7


@claims.register("Each row gets the likeliest class.")
def check_argmax_rule(facts):
    assert (metrics.confusion_matrix(facts.y, facts.predicted) == facts.evaluation.confusion).all()


@claims.register(
    "Between two values of a column, that factor is the same for every row, or {text}."
)
def check_has_pairs(facts, _):
    assert any(" & " in name for name in facts.model.contributions(facts.table))


@claims.register("The hardest class is {text}, of which it finds {}.")
def check_lowest_recall(facts, label, recall):
    recalls = metrics.recall_score(facts.y, facts.predicted, average=None)
    assert label == facts.classes[recalls.argmin()]
    assert_rounds_to([recall], [recalls.min()])


@claims.register("The model's commonest mistake is to take {text} for {text}.")
def check_top_confusion(facts, actual, predicted):
    errors = (
        pd.DataFrame({"y": facts.y, "predicted": facts.predicted})
        .query("y != predicted")
        .value_counts()
    )
    assert errors[actual, predicted] == errors.max()


def rank_contributions(facts):
    """Return the columns and pairs, in descending order of their contributions' variance."""
    contributions = facts.model.contributions(facts.table)
    return sorted(contributions, key=lambda name: -contributions[name].var(axis=0).sum())


@claims.register("It leans most on {text}.")
def check_importance_order(facts, names):
    stated = re.split(", | and ", names)
    assert (
        stated == [name for name in rank_contributions(facts) if " & " not in name][: len(stated)]
    )


@claims.register(
    "It also uses {} pair of columns: {text}.",
    "It also uses {} pairs of columns, above all {text}.",
)
def check_pairs(facts, count, strongest):
    pairs = [name for name in rank_contributions(facts) if " & " in name]
    assert (int(count), strongest) == (len(pairs), pairs[0])


def simulate_table(class_count, interaction, row_count=1500):
    generator = np.random.default_rng(0)
    size, age = generator.normal(size=row_count).round(2), generator.integers(20, 70, row_count)
    region = generator.choice(["north", "south", "west"], row_count)
    first = 1.5 * size + interaction * size * (np.where(region == "west", 2, -1))
    second = (age - 45) / 25 + 0.7 * (region == "north") - 0.5 * size
    logits = np.column_stack([0 * size, first + second / 2, second])[:, :class_count]
    codes = generator.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    labels = np.array(["no", "yes"] if class_count == 2 else ["ash", "birch", "cedar"])
    return pd.DataFrame({"size": size, "age": age, "region": region, "label": labels[codes]})


@pytest.mark.parametrize("interaction", [0, 1])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.allow_warnings("distribution_shift", "later_dates")
def test_fitted_model_report(class_count, interaction):
    table = simulate_table(class_count, interaction)
    model = oddsmith.fit(table, target="label")
    text = verify_page(model.evaluation, table.label, model.held_out, model, table)
    assert "It leans most on size" in text
    assert ("of columns" in text) == bool(interaction)
    assert ("Pairs of columns that interact" in str(model)) == bool(interaction)
    assert "Bands and whiskers" in text


@pytest.mark.parametrize(
    ("intercept", "costs", "expected_text"),
    [
        (0, None, "It is right on"),
        (-1, (5, 1), "would have cost"),
        (-7, None, "flags no row at all"),
        (-7, (300, 1), "spaced by their log-odds"),
    ],
)
def test_probability_report(intercept, costs, expected_text):
    generator = np.random.default_rng(0)
    p = expit(intercept + 1.3 * generator.normal(size=20_000 if intercept < -5 else 300))
    y = (generator.random(len(p)) < p).astype(int)
    options = dict(zip(("miss_cost", "false_alarm_cost"), costs or (), strict=False))
    assert expected_text in verify_page(oddsmith.evaluate(y, p, **options), y, p, costs=costs)
