import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from oddsmith import InputError, LogisticRegression, logistic_path

CHUNK_LENGTHS = (
    700,
    0,
    300,
    999,
    1,
)  # the rows are sorted by label, so some partitions hold one class


def make_data(classes):
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(2000, 5))
    y = (X[:, :classes] + rng.gumbel(size=(2000, classes))).argmax(axis=1)
    order = np.argsort(y)
    return X[order], np.array(list("abcd"))[y[order]]


def to_dask(values):
    return da.from_array(values, chunks=(CHUNK_LENGTHS, *values.shape[1:]))


def assert_models_equal(actual, expected):
    assert list(actual.classes_) == list(expected.classes_)
    assert actual.coef_ == pytest.approx(expected.coef_, abs=1e-6)
    assert actual.intercept_ == pytest.approx(expected.intercept_, abs=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"C": np.inf}, {"l1_ratio": 1, "C": 0.02}, {"l1_ratio": 0.5, "C": 0.1}]
)
def test_dask_array_fit_matches_in_memory_fit(client, classes, options):
    X, y = make_data(classes)
    actual = LogisticRegression(**options).fit(to_dask(X), to_dask(y))
    assert_models_equal(actual, LogisticRegression(**options).fit(X, y))


def test_differently_chunked_inputs_are_aligned(client):
    X, y = make_data(2)
    weight, offset = np.random.default_rng(0).random((2, len(y)))
    model = LogisticRegression(class_weight="balanced")
    expected = LogisticRegression(class_weight="balanced").fit(X, y, weight, offset)
    model.fit(da.from_array(X, (600, 2)), da.from_array(y, 450), weight, to_dask(offset))
    assert_models_equal(model, expected)
    lazy = model.predict_proba(to_dask(X), offset)
    assert lazy.compute() == pytest.approx(expected.predict_proba(X, offset), abs=1e-6)


def test_data_frame_keeps_names_and_predicts_lazily(client):
    X, y = make_data(4)
    table = pd.DataFrame(X, columns=list("vwxyz")).assign(label=y)
    frame = dd.from_pandas(table, npartitions=5)
    frame, table = frame[frame.label != "b"], table[table.label != "b"]
    actual = LogisticRegression().fit(frame[list("vwxyz")], frame.label)
    expected = LogisticRegression().fit(table[list("vwxyz")], table.label)
    assert_models_equal(actual, expected)
    assert list(actual.feature_names_in_) == list("vwxyz")
    predicted = actual.predict(frame[list("vwxyz")])
    assert isinstance(predicted, da.Array)
    assert list(predicted.compute()) == list(expected.predict(table[list("vwxyz")]))
    with pytest.raises(ValueError, match="same order"):
        actual.predict(frame[list("zyxwv")])


def test_path_accepts_sparse_chunks(client):
    X, y = make_data(2)
    actual = logistic_path(to_dask(X).map_blocks(sp.csr_matrix), to_dask(y), 4)
    assert actual.coefs == pytest.approx(logistic_path(X, y, 4).coefs, abs=1e-5)


def test_fit_without_client_computes_locally():
    X, y = make_data(4)
    assert_models_equal(LogisticRegression().fit(to_dask(X), y), LogisticRegression().fit(X, y))


def test_invalid_input_error_names_the_cause(client):
    X, y = make_data(2)
    with pytest.raises(InputError, match=r"2,000 rows.* 1,999"):
        LogisticRegression().fit(to_dask(X), y[1:])
    with pytest.raises(InputError, match="one class"):
        LogisticRegression().fit(to_dask(X), to_dask(y[:1].repeat(2000)))
    X[1500, 3] = np.nan
    with pytest.raises(InputError, match="NaN or infinity in column 3"):
        LogisticRegression().fit(to_dask(X), to_dask(y))
