"""Models saved by a release keep opening with every value. The files in released/ never change."""

import inspect
import json
import re
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.schema import ReadOptions
from oddsmith.serialization import migration, v1
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.serialization.model_file import VERSION, read_model

RELEASED = Path(__file__).with_name("released")
MODELS = sorted(RELEASED.glob("*/*.model.json"))
V1_FIELDS = {
    (struct, field)
    for struct in vars(v1).values()
    if isinstance(struct, msgspec.StructMeta) and struct is not v1.Feature
    for field in struct.__struct_fields__
}
# These options describe one file. A model keeps their effect in its `training_format` instead.
UNSAVED_FIELDS = {
    (ReadOptions, name)
    for name in ("sheet", "encoding", "separator", "decimal", "date_format", "exact")
}


def get_sibling(model_path, suffix):
    return model_path.with_name(model_path.name.replace("model.json", suffix))


def parametrize_models(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def assert_contains(actual, expected):
    """Assert equality, except that `actual` may have more keys at any depth."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == (
            pytest.approx(expected, rel=1e-12) if type(expected) is float else expected
        )


def find_fields(annotation):
    """Yield (struct, field) for every field that a value of the type `annotation` can hold."""
    pending = [msgspec.inspect.type_info(annotation)]
    while pending:
        info = pending.pop()
        if isinstance(info, msgspec.inspect.StructType):
            yield from ((info.cls, field.name) for field in info.fields)
        for value in msgspec.structs.astuple(info):
            items = value if isinstance(value, tuple) else [value]
            items = (getattr(item, "type", item) for item in items)  # a field's type
            pending += (item for item in items if isinstance(item, msgspec.inspect.Type))


def find_set_fields(value):
    """Yield (struct, field) for each field under `value` that is not its default, 0 or empty."""
    if isinstance(value, msgspec.Struct):
        for field in msgspec.structs.fields(value):
            item = getattr(value, field.name)
            if item.any() if isinstance(item, np.ndarray) else item and item != field.default:
                yield type(value), field.name
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from find_set_fields(item)


def test_every_format_version_is_pinned():
    assert {json.loads(path.read_bytes())["version"] for path in MODELS} == {*range(1, VERSION + 1)}


def test_v1_models_set_every_field():
    documents = [json.loads(path.read_bytes())["model"] for path in RELEASED.glob("v1/*model.json")]
    assert set(find_set_fields(msgspec.convert(documents, list[v1.Saved]))) == V1_FIELDS


def test_current_models_set_every_field():
    artifacts = list(map(read_model, RELEASED.glob(f"v{VERSION}/*.model.json")))
    assert set(find_set_fields(artifacts)) == set(find_fields(ModelArtifact)) - UNSAVED_FIELDS


@parametrize_models(sorted(RELEASED.glob(f"v{VERSION}/*.model.json")))
def test_current_model_is_saved_again_with_every_value(path, tmp_path):
    """A key that the schema has lost would otherwise be ignored."""
    oddsmith.load(path).save(tmp_path / "resaved.json")
    resaved, original = (json.loads(x.read_bytes()) for x in (tmp_path / "resaved.json", path))
    assert_contains(resaved["model"], original["model"])


def test_migration_reads_every_v1_field():
    source = inspect.getsource(migration)
    assert [field for _, field in V1_FIELDS if f"old.{field}" not in source] == []


def test_v1_schema_rejects_unknown_keys():
    with pytest.raises(msgspec.ValidationError, match="unknown field `renamed`"):
        msgspec.convert({"renamed": True}, v1.Style)


@parametrize_models(MODELS)
@pytest.mark.allow_warnings("missing_rate_increase", "unseen_levels")
def test_released_model_keeps_predictions(path, tmp_path):
    rows = get_sibling(path, "rows.csv")
    oddsmith.load(path).save(tmp_path / "resaved.json")
    for model in map(oddsmith.load, (path, tmp_path / "resaved.json")):
        model.write_predictions(
            rows if rows.exists() else path.with_name("rows.csv"), tmp_path / "scored.csv"
        )
        actual, expected = map(
            pd.read_csv, (tmp_path / "scored.csv", get_sibling(path, "scored.csv"))
        )
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-12, atol=0)


@parametrize_models([path for path in MODELS if get_sibling(path, "expected.json").exists()])
def test_released_model_keeps_evaluation_and_coefficients(path):
    model = oddsmith.load(path)
    actual = {"evaluation": model.evaluation.as_dict(), "coefficients": model.coefficients}
    expected = json.loads(get_sibling(path, "expected.json").read_bytes())
    for each in (actual, expected):  # the rule's wording may change, but not its numbers
        each["evaluation"]["rule"] = re.findall(r"\d+", each["evaluation"]["rule"])
    assert_contains(actual, expected)


@parametrize_models(MODELS)
def test_released_model_renders_summary_and_report(path):
    model = oddsmith.load(path)
    target = model.evaluation.as_dict()["target"]
    assert target in str(model)
    assert target in model.evaluation.html()


@parametrize_models(MODELS)
def test_model_reformatted_by_jq_opens(path, program, tmp_path):
    model = oddsmith.load(path)
    model.save(tmp_path / "resaved.json")
    for source in (path, tmp_path / "resaved.json"):
        # jq 1.7 preserves the text of a number unless it is used in arithmetic.
        jq = [program("jq"), "--sort-keys", "(.. | numbers) *= 1", source]
        (tmp_path / "jq.json").write_bytes(subprocess.check_output(jq))
        assert oddsmith.load(tmp_path / "jq.json").coefficients == model.coefficients


def test_changed_value_in_v1_model_is_rejected(tmp_path):
    text = (RELEASED / "v1/given_threshold.model.json").read_text()
    (tmp_path / "edited.json").write_text(text.replace('"threshold":0.3', '"threshold":0.4'))
    with pytest.raises(oddsmith.InputError, match="changed since it was saved"):
        oddsmith.load(tmp_path / "edited.json")
