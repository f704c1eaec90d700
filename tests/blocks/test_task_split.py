import numpy as np
import pytest

from oddsmith.blocks import Block, Matrix, MemorySource, parallel
from oddsmith.solver import Penalty, solve


def make_source(row_count, column_count, class_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    return MemorySource([Block(Matrix(X), rng.integers(class_count, size=row_count))])


@pytest.fixture
def task_counts(monkeypatch):
    """The number of tasks in each parallel pass."""
    counts = []

    def record_and_reduce(tasks, add):
        counts.append(len(tasks))
        return parallel.reduce_ordered(tasks, add)

    monkeypatch.setattr("oddsmith.blocks.memory.reduce_ordered", record_and_reduce)
    return counts


def test_many_classes_get_more_tasks_than_their_bytes_would(task_counts):
    solve(make_source(20_000, 64, 2), 2, Penalty(l2=1.0))
    assert max(task_counts) <= 4
    solve(make_source(20_000, 64, 200), 200, Penalty(l2=100.0))
    assert task_counts[-1] >= 16


def test_large_results_limit_the_task_count():
    assert parallel.count_compute_bound_tasks(1e9, result_size=100) == 64
    assert parallel.count_compute_bound_tasks(1e9, result_size=4096**2) == 1


def test_finer_split_keeps_every_row_in_order():
    source = make_source(1001, 3, 5)
    finer = source.split_for_pass(1e9, 10)
    assert len(finer.blocks) == 64
    assert finer.map_reduce(lambda block: block.y.tolist()) == source.blocks[0].y.tolist()


def test_result_bits_do_not_depend_on_the_core_count(monkeypatch):
    source, results = make_source(20_000, 32, 100), set()
    for core_count in (1, 3, 16):
        monkeypatch.setattr(parallel, "get_core_count", lambda count=core_count: count)
        monkeypatch.setattr(parallel, "_get_pool", parallel.cache(parallel._get_pool.__wrapped__))
        results.add(solve(source, 100, Penalty(l2=100.0)).coef.tobytes())
    assert len(results) == 1
