import pytest

import oddsmith
from oddsmith import InputError
from oddsmith.atomic_write import validate_output_paths, write_atomically


def test_interrupted_write_keeps_old_file_and_removes_temporary(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half of the n")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_write_preserves_mode_and_symlink(tmp_path):
    path, link = tmp_path / "scores.csv", tmp_path / "latest.csv"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("name", ["data.csv", "*.csv", "link.csv", "hard", "x/../data.csv"])
def test_input_is_rejected_as_output_under_any_name(tmp_path, name):
    path = tmp_path / "data.csv"
    path.touch()
    (tmp_path / "x").mkdir()
    (tmp_path / "link.csv").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    with pytest.raises(InputError, match="also an input"):
        validate_output_paths([path], [tmp_path / name])


@pytest.mark.parametrize(
    ("names", "message"),
    [(["."], "a directory"), (["no/x"], "no directory"), (["x", "x"], "Two outputs")],
)
def test_unwritable_outputs_are_rejected(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        validate_output_paths([tmp_path / name for name in names], [])


@pytest.mark.parametrize("pattern", ["", "*.parquet"], ids=["directory", "glob"])
def test_output_cannot_replace_a_part_of_the_input(loans, tmp_path, pattern):
    directory = tmp_path / "parts [2024]"
    directory.mkdir()
    loans().to_parquet(part := directory / "0.parquet")
    content, model = part.read_bytes(), oddsmith.fit(loans(), "default")
    with pytest.raises(InputError, match="also an input"):
        model.write_predictions(directory / pattern, part)
    assert part.read_bytes() == content
