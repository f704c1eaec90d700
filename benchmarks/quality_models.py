"""The models that `quality` compares. Each fits on X and y and returns probabilities for X_test."""

import numpy as np


def predict_oddsmith(X, y, X_test):
    from oddsmith import TabularClassifier

    return TabularClassifier().fit(X, y).predict_proba(X_test)


def predict_additive(X, y, X_test):
    from oddsmith import TabularClassifier

    return TabularClassifier(interactions=0).fit(X, y).predict_proba(X_test)


def predict_pipeline(X, y, X_test):
    """Standardised, median-imputed and one-hot encoded, with C = 1."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numeric, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    model = make_pipeline(encoder, LogisticRegression(alpha=1, max_iter=5_000))
    return model.fit(X, y).predict_proba(X_test)


def predict_ebm(X, y, X_test):
    """InterpretML's defaults, in this process so that its CPU time is counted."""
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=1).fit(X, y).predict_proba(X_test)


def predict_lightgbm(X, y, X_test):
    """The leaves and the boosting rounds are chosen by five-fold cross-validation."""
    import lightgbm

    names = [f"x{index}" for index in range(X.shape[1])]
    dtypes = {name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")}
    X, X_test = (frame.astype(dtypes).set_axis(names, axis=1) for frame in (X, X_test))
    class_count = y.max() + 1
    base = {"learning_rate": 0.05, "verbose": -1, "num_threads": 1, "objective": "binary"}
    if class_count > 2:
        base |= {"objective": "multiclass", "num_class": class_count}
    candidates = []
    for leaf_count in (4, 16, 48):
        parameters = base | {"num_leaves": leaf_count}
        stopping = lightgbm.early_stopping(30, verbose=False)
        history = lightgbm.cv(parameters, lightgbm.Dataset(X, y), 3_000, callbacks=[stopping])
        losses = next(values for name, values in history.items() if name.endswith("mean"))
        candidates.append((losses[-1], len(losses), parameters))
    _, round_count, parameters = min(candidates, key=lambda candidate: candidate[0])
    probabilities = lightgbm.train(parameters, lightgbm.Dataset(X, y), round_count).predict(X_test)
    return probabilities if class_count > 2 else np.column_stack([1 - probabilities, probabilities])
