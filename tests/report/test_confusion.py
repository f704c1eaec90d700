import numpy as np
import pytest
from rich.cells import cell_len

import oddsmith


def summarize_cycle(labels, rows_per_class):
    """Half of each class is predicted correctly, and half as the next class."""
    codes = np.arange(len(labels)).repeat(rows_per_class)
    predicted = (codes + np.arange(len(codes)) % 2) % len(labels)
    probabilities = 0.5 * np.eye(len(labels))[predicted] + 0.5 / len(labels)
    return str(oddsmith.evaluate(np.array(labels)[codes], probabilities)).splitlines()


def find_cells(lines, start):
    return next(line for line in lines if line.startswith(start)).removeprefix(start).split()


def test_short_labels_head_their_columns():
    lines = summarize_cycle(list("abcdefgh"), 60)
    assert find_cells(lines, "  truth \\ predicted") == list("abcdefgh")
    assert find_cells(lines, "  b ") == ["0", "30", "30", "0", "0", "0", "0", "0"]


@pytest.mark.parametrize("stem", ["Parcel damaged on arrival", "配送中に破損した荷物"])
def test_long_labels_are_numbered(stem):
    lines = summarize_cycle([f"{stem} {letter}" for letter in "abcdefgh"], 60)
    assert max(map(cell_len, lines[lines.index("  Confusion matrix") :])) <= 100
    assert find_cells(lines, "  truth \\ predicted") == [f"({number})" for number in range(1, 9)]
    assert find_cells(lines, f"  (2) {stem} b") == ["0", "30", "30", "0", "0", "0", "0", "0"]


def test_matrix_wider_than_the_line_gives_its_largest_errors():
    lines = summarize_cycle(
        [f"Parcel damaged on arrival {letter}" for letter in "abcdefghijkl"], 2000
    )
    assert "  1,000 x Parcel damaged on arrival a taken for Parcel damaged on arrival b" in lines
    assert max(map(cell_len, lines)) <= 100
