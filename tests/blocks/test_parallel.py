import operator
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from oddsmith.blocks import map_ordered, single_blas_thread
from oddsmith.blocks.parallel import reduce_ordered, split_rows


def return_after_delay(index):
    time.sleep(0.002 * (index % 3))
    return [index]


TASKS = [partial(return_after_delay, index) for index in range(12)]


def test_results_keep_task_order():
    assert reduce_ordered(TASKS, operator.add) == list(range(12))
    assert list(map_ordered(TASKS)) == [[index] for index in range(12)]


def test_tasks_can_nest():
    def run_nested():
        return len(reduce_ordered(TASKS, operator.add)) + len(list(map_ordered(TASKS)))

    assert list(map_ordered([run_nested] * 5)) == [24] * 5


@pytest.mark.parametrize("index", [0, 1, 11])
def test_task_error_propagates_to_caller(index):
    with pytest.raises(ZeroDivisionError):
        reduce_ordered([*TASKS[:index], lambda: 1 / 0, *TASKS[index:]], operator.add)


@pytest.mark.parametrize(("row_count", "task_count"), [(0, 1), (3, 16), (1001, 2), (10**6, 64)])
def test_split_rows_covers_each_row_once(row_count, task_count):
    ranges = split_rows(row_count, task_count)
    assert [rows.start for rows in ranges] + [row_count] == [0] + [rows.stop for rows in ranges]


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_limit_is_reference_counted_across_threads():
    with single_blas_thread():
        pass
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        first = single_blas_thread()
        other.submit(first.__enter__).result()
        assert get_blas_thread_counts() == {1}
        with single_blas_thread():
            other.submit(first.__exit__, None, None, None).result()
            assert get_blas_thread_counts() == {1}
        assert get_blas_thread_counts() == {2}


def test_map_ordered_consumes_tasks_lazily():
    tasks = iter(TASKS)
    assert next(map_ordered(tasks, max_pending=3)) == [0]
    assert len(list(tasks)) == len(TASKS) - 4
