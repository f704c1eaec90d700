"""The multinomial likelihood, with or without Firth's penalty. A loss is a negative logarithm."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from oddsmith.blocks import Block, BlockSource
from oddsmith.errors import InputError, Parameter
from oddsmith.inference.block_statistics import (
    compute_leverages,
    compute_losses,
    get_weights,
    multiply_transposed,
    reshape_params,
)
from oddsmith.solver import (
    CholeskyFactor,
    compute_block_hessian,
    compute_derivatives,
    compute_logits,
    compute_probabilities,
)


class ConvergenceError(InputError):
    def __init__(self) -> None:
        super().__init__(
            t"The fit cannot be computed accurately. Look for an extreme outlier or for nearly "
            t"collinear columns, and exclude them with {Parameter('missing')} or "
            t"{Parameter('ignore')}."
        )


@dataclass(frozen=True)
class LossEvaluation:
    params: np.ndarray
    loss: float
    gradient: np.ndarray


class Likelihood:
    batch_size = 128  # parameter vectors that share one data pass

    def __init__(self, source: BlockSource, class_count: int) -> None:
        self.source, self.class_count = source, class_count
        self.param_count = (source.column_count + 1) * (class_count - 1)

    @cached_property
    def class_weights(self) -> np.ndarray:
        return self.source.map_reduce(partial(_sum_class_weights, self.class_count))

    @cached_property
    def loss_at_origin(self) -> float:
        return float(self.class_weights.sum() * np.log(self.class_count))

    @property
    def null_loss(self) -> float:
        """The loss of the intercept-only model."""
        return -float(self.class_weights @ np.log(self.class_weights / self.class_weights.sum()))

    def evaluate_batch(self, batch: Sequence[np.ndarray]) -> list[LossEvaluation]:
        losses, gradients = self.source.map_reduce(partial(compute_losses, np.array(batch)))
        return list(map(LossEvaluation, batch, losses.tolist(), gradients, strict=True))

    def compute_information(self, params: np.ndarray) -> tuple[LossEvaluation, np.ndarray]:
        """Return the unpenalized loss and its Hessian, which is the Fisher information."""
        coef = reshape_params(params, self.source.column_count)
        if self.class_count > 2:  # the solver also has coefficients for the first class
            coef = np.hstack([np.zeros((len(coef), 1)), coef])
        loss, gradient, hessian = compute_derivatives(self.source, coef)
        free = slice(coef.size - self.param_count, None)
        return LossEvaluation(params, float(loss), gradient.T.ravel()[free]), hessian[free, free]

    def compute_inverse_hessian(self, params: np.ndarray) -> np.ndarray:
        """Return a positive definite approximation, for the direction of a Newton step."""
        _, information = self.compute_information(params)
        return CholeskyFactor.from_semidefinite(information).compute_inverse()


class FirthLikelihood(Likelihood):
    """The binomial likelihood times Jeffreys' prior, `sqrt(det(information))` (Firth, 1993)."""

    batch_size = 1

    def __init__(self, source: BlockSource) -> None:
        super().__init__(source, class_count=2)

    @cached_property
    def loss_at_origin(self) -> float:
        return self._evaluate_loss(np.zeros(self.param_count)).loss

    def evaluate_batch(self, batch: Sequence[np.ndarray]) -> list[LossEvaluation]:
        return [self._evaluate_loss(params) for params in batch]

    def compute_inverse_hessian(self, params: np.ndarray) -> np.ndarray:
        """Approximate the Hessian by the information with hat values added to the weights."""
        inverse = super().compute_inverse_hessian(params)
        hessian = self.source.map_reduce(partial(_compute_firth_hessian, params, inverse))
        return CholeskyFactor.from_semidefinite(hessian).compute_inverse()

    def _evaluate_loss(self, params: np.ndarray) -> LossEvaluation:
        unpenalized, information = self.compute_information(params)
        try:
            factor = CholeskyFactor.from_positive_definite(information)
        except np.linalg.LinAlgError:
            return LossEvaluation(params, np.inf, np.zeros_like(params))
        inverse = factor.compute_inverse()
        gradient = self.source.map_reduce(partial(_compute_penalty_gradient, params, inverse))
        loss = unpenalized.loss - factor.log_determinant / 2
        return LossEvaluation(params, loss, unpenalized.gradient + gradient)


def _sum_class_weights(class_count: int, block: Block) -> np.ndarray:
    return np.bincount(block.y, get_weights(block), class_count)


def _compute_hat_values(
    params: np.ndarray, inverse: np.ndarray, block: Block
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's hat value, and its probability of the positive class."""
    q, p = compute_probabilities(compute_logits(block.matrix, params[:, None])).T
    return get_weights(block) * p * q * compute_leverages(block.matrix, inverse), p


def _compute_penalty_gradient(params: np.ndarray, inverse: np.ndarray, block: Block) -> np.ndarray:
    hat_values, p = _compute_hat_values(params, inverse, block)
    return multiply_transposed(block.matrix, (hat_values * (p - 0.5))[:, None])[:, 0]


def _compute_firth_hessian(params: np.ndarray, inverse: np.ndarray, block: Block) -> np.ndarray:
    weight = get_weights(block) + _compute_hat_values(params, inverse, block)[0]
    return compute_block_hessian(params[:, None], Block(block.matrix, block.y, weight))
