"""The fast path for one dict gives the probabilities and warnings of the general reader."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddsmith
from oddsmith.api.record_reader import RecordReader
from tests.serving.tables import RECORD, fit_model, make_records

CELLS = st.one_of(
    st.sampled_from([None, True, "", "NA", "12", "45%", "1,234", "03/04/2021", "PLUS", "x" * 300]),
    st.sampled_from([0, 1, 999, 999.0, 10**400, np.float64(2.5), np.int64(3), np.float32(1.1)]),
    st.floats(),
    st.text(max_size=5),
)


@pytest.fixture(scope="module", params=["churn", "tier"])
def model(request):
    return fit_model(request.param)


def predict_with_outcome(model, data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return model.predict_proba(data).tolist(), [str(item.message) for item in caught]
        except oddsmith.InputError as error:
            return str(error)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(list(RECORD)), CELLS, max_size=2))
def test_dict_matches_general_reader(model, changes):
    record = RECORD | changes
    expected = predict_with_outcome(model, [record])
    assert predict_with_outcome(model, record) == expected
    assert predict_with_outcome(model, {name: [record[name]] for name in record}) == expected


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from(list(RECORD)), CELLS, max_size=2))
def test_frame_of_one_row_matches_general_reader(model, changes):
    record = RECORD | changes
    frame = pd.DataFrame([record], dtype=object)
    assert predict_with_outcome(model, frame) == predict_with_outcome(model, [record])


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame])
def test_frame_of_one_row_takes_fast_path(model, make_frame):
    reader = RecordReader(model._artifact)
    assert reader.read_regular_record(reader.convert_single_row(make_frame([RECORD]))) is not None


def test_training_records_take_fast_path(model):
    reader = RecordReader(model._artifact)
    assert all(reader.read_regular_record(record) is not None for record in make_records(100))


def test_pickle_omits_cached_values(model):
    model.predict(RECORD | {"note": "a private remark"})
    assert b"private remark" not in pickle.dumps(model)
