"""The model file: versioned JSON that holds everything prediction needs, and executes no code."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddsmith.atomic_write import FilePath, write_atomically
from oddsmith.errors import InputError
from oddsmith.serialization.artifact import ModelArtifact

FORMAT = "oddsmith-model"
VERSION = 2
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".gz")


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Envelope(_Header, kw_only=True):
    checksum: str
    model: msgspec.Raw


def validate_model_path(path: FilePath) -> None:
    """Reject a table's suffix: the caller expects predictions, and may be naming a data file."""
    if Path(path).suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(
            f"A model is saved as JSON, so {path} is the wrong name for it: try model.json. "
            "`oddsmith predict` then writes the predictions."
        )


def write_model(artifact: ModelArtifact, path: FilePath) -> None:
    model = msgspec.json.encode(artifact, enc_hook=lambda array: array.tolist())
    checksum = _compute_checksum(_decode_canonically(model))
    envelope = _Envelope(FORMAT, VERSION, checksum=checksum, model=msgspec.Raw(model))
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(envelope) + b"\n")


def read_model(path: FilePath) -> ModelArtifact:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format == FORMAT and header.version <= VERSION:
            envelope = msgspec.json.decode(content, type=_Envelope)
            return _decode_v1(envelope) if header.version == 1 else _decode_current(envelope)
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not an Oddsmith model ({error}). "
            "Restore it, or make it again with `oddsmith fit -o`."
        ) from None
    if header.format != FORMAT:
        raise InputError(f"{path} is not an Oddsmith model. `oddsmith fit -o` makes one.")
    raise InputError(
        f"{path} was saved by a newer Oddsmith, in format version {header.version}; this one "
        f"reads up to {VERSION}. Upgrade Oddsmith."
    )


def _decode_current(envelope: _Envelope) -> ModelArtifact:
    _verify_checksum(envelope, _decode_canonically(bytes(envelope.model)))
    return msgspec.json.decode(
        envelope.model, type=ModelArtifact, dec_hook=lambda _, value: np.array(value, dtype=float)
    )


def _decode_v1(envelope: _Envelope) -> ModelArtifact:
    from oddsmith.serialization import migration, v1

    # Version 1's checksum distinguishes 1 from 1.0 and -0.0 from 0, which jq does not preserve.
    # The schema restores each number's type; the type of the confusion matrix follows `weighted`.
    document = json.loads(
        bytes(envelope.model), parse_int=lambda text: -0.0 if text == "-0" else int(text)
    )
    old = msgspec.convert(document, v1.Saved)
    restored = msgspec.to_builtins(old)
    if not (metrics := restored["findings"]["assessment"])["weighted"]:
        metrics["confusion"] = document["findings"]["assessment"]["confusion"]
    _verify_checksum(envelope, document, restored)
    return migration.migrate_v1(old)


def _decode_canonically(model: bytes) -> Any:
    """Decode every number as a float without negative zero, since formatters preserve no more."""

    def parse_number(text: str) -> float:
        return float(text) + 0.0

    return json.loads(model, parse_int=parse_number, parse_float=parse_number)


def _compute_checksum(document: Any) -> str:
    return sha256(msgspec.msgpack.encode(document, order="sorted")).hexdigest()


def _verify_checksum(envelope: _Envelope, *candidates: Any) -> None:
    if envelope.checksum not in map(_compute_checksum, candidates):
        raise ValueError("its contents have changed since it was saved")
