"""The bundled example: the Wisconsin breast-cancer measurements that scikit-learn ships."""

import numpy as np

TARGET = "diagnosis"


def load_tumours() -> dict[str, np.ndarray]:
    """Return an identifier, 30 measurements and the diagnosis for each of 569 tumours."""
    from sklearn.datasets import load_breast_cancer

    source = load_breast_cancer()
    return {
        "sample_id": np.array([f"S{number:03}" for number in range(1, len(source.data) + 1)]),
        **dict(zip(source.feature_names.tolist(), source.data.T, strict=True)),
        TARGET: source.target_names[source.target],
    }
