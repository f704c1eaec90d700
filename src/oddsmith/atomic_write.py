"""Atomic file output: a failure or an interrupt never leaves a partial file."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from oddsmith.errors import InputError, OddsmithError
from oddsmith.paths import resolve_paths

type FilePath = str | os.PathLike[str]

_SYSTEM_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EIO)  # not caused by the caller's input


def validate_output_paths(outputs: Iterable[FilePath | None], inputs: Sequence[object]) -> None:
    """Reject outputs that cannot be written, or that would overwrite an input or each other.

    Inputs other than paths, directories and globs are ignored.
    """
    seen_paths: set[Path] = set()
    for output in filter(None, outputs):
        path = Path(output).resolve()
        if path.is_dir():
            raise InputError(f"Cannot write {output}: it is a directory. Name a file in it.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {output}: there is no directory {Path(output).parent}.")
        if path in seen_paths:
            raise InputError(f"Two outputs would both be written to {output}. Rename one.")
        if path.is_file() and any(map(path.samefile, _find_input_files(inputs))):
            raise InputError(f"{output} is also an input, and would be lost. Choose another name.")
        seen_paths.add(path)


def _find_input_files(inputs: Iterable[object]) -> Iterator[Path]:
    for item in inputs:
        if isinstance(item, str | os.PathLike):
            with suppress(InputError):  # the reader reports an input that does not exist
                yield from filter(Path.exists, resolve_paths(item))


def convert_write_error(destination: object, error: OSError) -> OddsmithError:
    """Return the error to raise for a failed write: an `InputError` unless the device failed."""
    error_type = OddsmithError if error.errno in _SYSTEM_ERRNOS else InputError
    return error_type(f"Cannot write {destination}: {error.strerror or error}.")


@contextmanager
def write_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path whose contents replace `path` if the block succeeds.

    A device, a pipe or an open file descriptor cannot be replaced, and is written in place.
    """
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():
            yield Path(path)
        elif (descriptor := _find_descriptor(Path(path))) is not None:
            yield from _write_to_descriptor(descriptor)
        else:
            yield from _replace_file(Path(path).resolve())
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe: not an error to report
        raise
    except OSError as error:
        raise convert_write_error(path, error) from error


def _find_descriptor(path: Path) -> int | None:
    """Return N if `path` is /dev/fd/N or, like /dev/stdout, a link to it."""
    for candidate in (path, path.parent / path.readlink()) if path.is_symlink() else (path,):
        if candidate.name.isdecimal() and candidate.parent.resolve() == Path("/dev/fd").resolve():
            return int(candidate.name)
    return None


def _write_to_descriptor(descriptor: int) -> Iterator[Path]:
    # Reopening the path would truncate the file, and lose the shell's offset and append mode.
    with TemporaryDirectory() as directory:
        temporary_path = Path(directory, "output")
        yield temporary_path
        with temporary_path.open("rb") as source, open(descriptor, "wb", closefd=False) as output:
            shutil.copyfileobj(source, output)


def _replace_file(target: Path) -> Iterator[Path]:
    temporary_path = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        temporary_path.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary_path)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
