"""The meat of the sandwich estimator: the covariance of the scores, by row or by cluster."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from oddsmith.blocks import Block, BlockSource, Matrix
from oddsmith.inference.block_statistics import compute_gram, compute_residuals, get_weights

MAX_SCORE_CELLS = 2**22  # of cluster scores in memory; more clusters take more passes


def compute_hc0_meat(source: BlockSource, params: np.ndarray, has_counts: bool) -> np.ndarray:
    """A frequency weight repeats a row's score, whereas a sampling weight multiplies it."""
    return source.map_reduce(partial(_compute_block_meat, params, 1 if has_counts else 2))


def _compute_block_meat(params: np.ndarray, weight_power: int, block: Block) -> np.ndarray:
    residuals, weight = compute_residuals(params, block).T, get_weights(block) ** weight_power
    classes = range(len(residuals))
    lower_triangle = {
        (i, j): _compute_signed_gram(block, weight * residuals[i] * residuals[j])
        for i in classes
        for j in range(i + 1)
    }
    return np.block([[lower_triangle[max(i, j), min(i, j)] for j in classes] for i in classes])


def _compute_signed_gram(block: Block, weight: np.ndarray) -> np.ndarray:
    gram = compute_gram(block, weight.clip(min=0))
    return gram - compute_gram(block, -weight.clip(max=0)) if (weight < 0).any() else gram


def sum_cluster_scores(params: np.ndarray, block: Block, cluster_hashes: np.ndarray) -> Block:
    """Return one row per cluster: its hash, which is uniform in [0, 1), then its summed score."""
    hashes, membership = _build_membership_matrix(cluster_hashes)
    dense, sparse, scores = block.matrix.dense, block.matrix.sparse, []
    for residual in compute_residuals(params, block).T:
        weighted = membership @ sp.diags_array(residual * get_weights(block))
        scores += [weighted @ part for part in (dense, sparse) if part is not None]
        scores.append(weighted.sum(axis=1)[:, None])
    if sparse is None:
        matrix = Matrix(np.hstack([hashes[:, None], *scores]))
    else:
        matrix = Matrix(hashes[:, None], sp.hstack(list(map(sp.csr_array, scores))))
    return Block(matrix, np.zeros(len(hashes)))


def compute_cluster_meat(scores: BlockSource, estimated_count: int) -> tuple[np.ndarray, int]:
    """Return the meat times G / (G - 1), and G, from blocks of `sum_cluster_scores`.

    A cluster may span blocks, so its partial scores are merged first. To bound the memory, that is
    done for one range of hashes at a time, sized from the `estimated_count` of clusters.
    """
    shard_count = estimated_count * scores.column_count // MAX_SCORE_CELLS + 1
    meat, cluster_count = np.zeros(()), 0
    for shard in range(shard_count):
        totals = scores.map_reduce(partial(_select_shard, shard, shard_count)).merge_rows()[:, 1:]
        meat, cluster_count = meat + totals.T @ totals, cluster_count + len(totals)
    return meat * cluster_count / (cluster_count - 1), cluster_count


@dataclass(frozen=True)
class _PartialScores:
    """Rows of `sum_cluster_scores`, merged whenever they double, in amortized linear time."""

    arrays: list[np.ndarray]

    def __add__(self, other: _PartialScores) -> _PartialScores:
        combined = _PartialScores(self.arrays + other.arrays)
        has_doubled = sum(map(len, combined.arrays)) > 2 * len(combined.arrays[0])
        return _PartialScores([combined.merge_rows()]) if has_doubled else combined

    def merge_rows(self) -> np.ndarray:
        rows = np.vstack(self.arrays)
        hashes, membership = _build_membership_matrix(rows[:, 0])
        totals = membership @ rows
        totals[:, 0] = hashes
        return totals


def _select_shard(shard: int, shard_count: int, block: Block) -> _PartialScores:
    rows = np.flatnonzero(np.floor(block.matrix.dense[:, 0] * shard_count) == shard)
    return _PartialScores([block.matrix.take(rows).toarray()])


def _build_membership_matrix(hashes: np.ndarray) -> tuple[np.ndarray, sp.csr_array]:
    """Return the unique hashes, and the 0/1 matrix of shape (cluster_count, row_count)."""
    unique_hashes, codes = np.unique(hashes, return_inverse=True)
    entries = np.ones(len(codes)), (codes, np.arange(len(codes)))
    return unique_hashes, sp.csr_array(entries, shape=(len(unique_hashes), len(codes)))
