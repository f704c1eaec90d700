"""The public names are visible to editors, documented, and consistent with the command line."""

import doctest
import inspect
import re
import typing

import pytest
from typer.main import get_command

import oddsmith
from oddsmith.cli.app import app
from oddsmith.dataset.options import TableKeywords

EXPORTS = [getattr(oddsmith, name) for name in oddsmith.__all__]
FUNCTIONS = [
    *filter(inspect.isfunction, EXPORTS),
    *(x for name, x in vars(oddsmith.Model).items() if inspect.isfunction(x) and name[0] != "_"),
]
CLASSES = [x for x in EXPORTS if inspect.isclass(x) and not issubclass(x, Exception)]

USER_SCRIPT = """
from typing import assert_type

import numpy as np
import oddsmith

model = oddsmith.fit("loans.csv", "default", ignore=["id"], miss_cost=5, missing={"age": 999})
assert_type(model, oddsmith.Model)
assert_type(model.predict_proba("new.csv", separator=";"), np.ndarray)
assert_type(oddsmith.load("model.json").evaluate("new.csv"), oddsmith.Evaluation)
assert_type(model.evaluation.metrics["auc"], oddsmith.Estimate)
assert_type(oddsmith.infer("loans.csv", "default", robust=True), oddsmith.InferenceResult)

oddsmith.fitt("loans.csv", "default")  # type: ignore[attr-defined]
oddsmith.fit("loans.csv", "default", mis_cost=5)  # type: ignore[call-arg]
oddsmith.fit("loans.csv", "default", threshold="high")  # type: ignore[arg-type]
model.evaluate("new.csv", seed=1)  # type: ignore[call-arg]
"""


def get_keywords(function):
    parameters = inspect.signature(function).parameters
    names = parameters.keys() - {"self", "options"}
    return names | (TableKeywords.__optional_keys__ if "options" in parameters else set())


def test_dir_lists_lazy_names():
    assert {"fit", "Model", "LogisticRegression", "textbook"} <= set(dir(oddsmith))


@pytest.mark.parametrize("cls", CLASSES)
def test_class_signature_is_readable(cls):
    # Reading a signature evaluates its annotations, so each must name something imported.
    assert inspect.signature(cls).parameters


@pytest.mark.parametrize("function", FUNCTIONS)
def test_parameters_are_typed_and_documented(function):
    parameters = inspect.signature(function).parameters
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    headings = re.findall(r"^\**(\w+(?:, \w+)*)(?: :|$)", section, re.MULTILINE)
    assert {name for line in headings for name in line.split(", ")} == parameters.keys() - {"self"}
    for parameter in parameters.values():
        assert parameter.name == "self" or parameter.annotation is not parameter.empty
        if parameter.kind is parameter.VAR_KEYWORD:
            assert typing.get_origin(parameter.annotation) is typing.Unpack


@pytest.mark.parametrize("member", [*FUNCTIONS, oddsmith.Model])
def test_docstring_example_runs(member, example_files):
    namespace = {"oddsmith": oddsmith, "model": oddsmith.load("tumours.json")}
    test = doctest.DocTestParser().get_doctest(member.__doc__, namespace, member.__name__, None, 0)
    failed_count, attempted_count = doctest.DocTestRunner().run(test)
    assert attempted_count and not failed_count


@pytest.mark.parametrize(
    ("command", "function", "command_only"),
    [
        ("fit", oddsmith.fit, {"as_json"}),
        ("infer", oddsmith.infer, {"as_json"}),
        ("predict", oddsmith.Model.write_predictions, {"model"}),
        ("evaluate", oddsmith.Model.evaluate, {"model", "as_json", "report"}),
        ("monitor", oddsmith.Model.monitor, {"model", "as_json", "report", "strict"}),
        ("compare", oddsmith.compare_models, {"as_json"}),
        ("export", oddsmith.Model.to_sql, {"model", "sql", "scorecard"}),
    ],
)
def test_flags_match_keywords(command, function, command_only):
    flags = {parameter.name for parameter in get_command(app).commands[command].params}
    assert flags - command_only == get_keywords(function)


def test_user_script_type_checks(tmp_path):
    from mypy import api

    # An unused `type: ignore` is an error, so the script's mistakes must all be detected.
    (tmp_path / "script.py").write_text(USER_SCRIPT)
    report, errors, status = api.run(["--warn-unused-ignores", str(tmp_path / "script.py")])
    assert status == 0, report + errors
