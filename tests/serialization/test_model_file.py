import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddsmith
from oddsmith import InputError


@pytest.fixture(scope="module")
def path(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    oddsmith.fit(loans(), "default", output=path)
    return path


@pytest.mark.parametrize(
    ("target", "options"),
    [("default", {"miss_cost": 5}), ("default", {"max_flagged": 0}), ("home", {})],
)
def test_round_trip_preserves_model(loans, tmp_path, target, options):
    model = oddsmith.fit(loans(), target, output=tmp_path / "model.json", **options)
    loaded, new = oddsmith.load(tmp_path / "model.json"), loans(seed=1)
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    assert loaded.evaluation.as_dict() == model.evaluation.as_dict()
    assert str(loaded) == str(model)
    assert loaded.held_out is None


def test_reformatted_file_opens(path, tmp_path):
    reformatted = tmp_path / "reformatted.json"
    reformatted.write_text(json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True))
    assert oddsmith.load(reformatted).coefficients == oddsmith.load(path).coefficients


@given(st.floats(0, 0.999), st.binary(max_size=3), st.sampled_from([1, 5, 10**6]))
def test_corruption_is_rejected_or_harmless(path, position, replacement, length):
    content, damaged = path.read_bytes(), path.with_name("damaged.json")
    offset = int(position * len(content))
    damaged.write_bytes(content[:offset] + replacement + content[offset + length :])
    try:
        assert oddsmith.load(damaged).coefficients == oddsmith.load(path).coefficients
    except InputError as error:
        assert "damaged.json" in str(error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "model": "unheard of"}, "newer Oddsmith"),
        ({"format": "other"}, "not an Oddsmith model"),
        ({"model": {}}, "damaged"),
    ],
)
def test_unsupported_files_are_identified(path, tmp_path, change, message):
    (tmp_path / "other.json").write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        oddsmith.load(tmp_path / "other.json")
