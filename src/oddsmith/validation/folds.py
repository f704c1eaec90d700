"""Assignment of rows to folds. The rows of a group always share a fold."""

import numpy as np

from oddsmith.dataset.partitioned import hash_to_uniform

FOLD_COUNT = 5


def assign_stratified_folds(y: np.ndarray, group: np.ndarray | None, seed: int) -> np.ndarray:
    """Assign groups round-robin, ordered by their rarest class and then by descending size."""
    groups = np.arange(len(y)) if group is None else group
    _, group_codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    frequency_rank = np.bincount(y).argsort(kind="stable").argsort()
    rarest_class = np.full(len(sizes), len(frequency_rank))
    np.minimum.at(rarest_class, group_codes, frequency_rank[y])
    order = np.lexsort((hash_to_uniform(np.arange(len(sizes)), seed), -sizes, rarest_class))
    return order.argsort()[group_codes] % FOLD_COUNT


def assign_shuffled_folds(group_codes: np.ndarray) -> np.ndarray:
    """Assign groups round-robin in a fixed random order. `group_codes` count from 0."""
    positions = np.random.default_rng(0).permutation(int(group_codes.max()) + 1)
    return positions[group_codes] % FOLD_COUNT


def assign_hashed_folds(index: np.ndarray, group: np.ndarray | None, seed: int) -> np.ndarray:
    """Assign each group, or each row, by its hash, so that a partition needs no other rows."""
    return (FOLD_COUNT * compute_split_keys(index, group, seed)).astype(int)


def compute_split_keys(index: np.ndarray, group: np.ndarray | None, seed: int) -> np.ndarray:
    """Hash each row's group, or its index, to [0, 1), independently of the row sample."""
    return hash_to_uniform(index if group is None else group, ~seed)
