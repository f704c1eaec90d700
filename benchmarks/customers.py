"""A simulated mixed table, and the pandas and scikit-learn script that is the baseline for it."""

import numpy as np
import pandas as pd


def make_customers(rows, numbers=20, categories=10, levels=12, classes=2, seed=0):
    """Simulate skewed and normal columns with missing values, unbalanced categories and `y`."""
    parameter_rng, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
    table, scores = {}, random.gumbel(size=(rows, classes))
    effect_scale = 2 / np.sqrt(numbers + categories)
    for index in range(numbers):
        z = random.normal(size=rows)
        scores += np.outer(
            z if index % 2 else np.tanh(2 * z), parameter_rng.normal(0, effect_scale, classes)
        )
        values = (np.exp(z + 6) if index % 3 == 0 else 50 + 10 * z).round(2)
        if index % 5 == 0:
            values[random.random(rows) < 0.03] = np.nan
        table[f"amount_{index}"] = values
    for index in range(categories):
        count = max(2, levels * (index + 1) * 2 // (categories + 1))
        codes = (count * random.random(rows) ** 2).astype(int)
        scores += parameter_rng.normal(0, effect_scale, (count, classes))[codes]
        table[f"kind_{index}"] = pd.Categorical.from_codes(codes, [f"k{n}" for n in range(count)])
    table["y"] = pd.Categorical.from_codes(scores.argmax(axis=1), [f"c{n}" for n in range(classes)])
    return pd.DataFrame(table)


def make_baseline_pipeline(X):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(X.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in X if name not in numbers]),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


def fit_baseline(table):
    """Validate as `oddsmith.fit` does, then refit. Return the model and its held-out log loss."""
    from sklearn.metrics import classification_report, log_loss
    from sklearn.model_selection import cross_val_predict, train_test_split

    X, y = table.drop(columns="y"), table["y"].astype("category").cat.codes
    model = make_baseline_pipeline(X)
    if len(table) > 200_000:
        X_train, X_test, y_train, y_true = train_test_split(X, y, test_size=0.2, random_state=0)
        held_out = model.fit(X_train, y_train).predict_proba(X_test)
    else:
        y_true, held_out = y, cross_val_predict(model, X, y, method="predict_proba")
    classification_report(y_true, held_out.argmax(axis=1), zero_division=0)
    return model.fit(X, y), log_loss(y_true, held_out)
