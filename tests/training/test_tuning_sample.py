import numpy as np
import pytest
from scipy.special import expit

from oddsmith.blocks import Block, Matrix
from oddsmith.training.tuning_sample import thin_block


def test_thinning_drops_most_certain_rows_and_keeps_the_hessian(rng, draw_labels):
    x = rng.normal(size=20_000)
    block = Block(Matrix(x[:, None]), draw_labels(12 * x))
    thinned = thin_block(block, expit(np.outer(x, [-12, 12])))

    def compute_curvature(x, weight):
        return np.sum(weight * expit(12 * x) * expit(-12 * x) * x**2)

    assert len(thinned) < 0.4 * len(block)
    assert compute_curvature(thinned.matrix.dense[:, 0], thinned.weight) == pytest.approx(
        compute_curvature(x, 1), rel=0.03
    )
