import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import scale

from oddsmith import LogisticRegression, LogisticRegressionCV

MODELS = [
    LogisticRegression(),
    LogisticRegression(l1_ratio=1, C=0.1, fit_intercept=False),
    LogisticRegression(penalty=None),
    LogisticRegressionCV(Cs=3, class_weight="balanced"),
]


def load_data(class_count):
    X, y = load_wine(return_X_y=True)
    return scale(X[:, :4]), np.array(["red", "white", "amber"])[y % class_count]


@pytest.mark.filterwarnings("ignore:.*enable_iterative_imputer")  # from importing skl2onnx
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("model", MODELS)
def test_onnx_export_reproduces_predictions(model, class_count):
    from skl2onnx import to_onnx

    X, y = load_data(class_count)
    model, rows = clone(model).fit(X, y), X.astype(np.float32)
    graph = to_onnx(model.to_sklearn(), rows[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    labels, probabilities = session.run(None, {"X": rows})
    assert list(labels) == list(model.predict(X))
    assert probabilities == pytest.approx(model.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_converted_model_refits_to_the_same_coefficients(model):
    X, y = load_data(2)
    model = clone(model).fit(X, y)
    refitted = clone(model.to_sklearn()).set_params(tol=1e-10, max_iter=10_000).fit(X, y)
    assert refitted.coef_ == pytest.approx(model.coef_, abs=1e-4)


def test_converted_model_keeps_names_and_is_independent():
    X, y = load_data(3)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LogisticRegression().fit(frame, y).sparsify()
    converted = model.to_sklearn()
    assert type(converted) is linear_model.LogisticRegression
    assert b"oddsmith" not in pickle.dumps(converted)
    assert converted.predict_proba(frame) == pytest.approx(model.predict_proba(frame), abs=1e-12)
    assert list(converted.feature_names_in_) == list("abcd")
    assert not np.shares_memory(converted.classes_, model.classes_)


def test_unfitted_model_cannot_be_converted():
    with pytest.raises(NotFittedError):
        LogisticRegressionCV().to_sklearn()
