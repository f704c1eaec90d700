"""Transcoding of a file to blocks of UTF-8."""

import codecs
from collections.abc import Iterator
from typing import IO

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, Parameter
from oddsmith.schema.options import ReadOptions

# In a table's few words, code pages cannot be told apart reliably, so only one is a candidate.
_CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_MAX_LINE_BYTES = 1 << 16


class TextDecoder:
    """Decodes a stream, whose encoding is detected at its first block that is not ASCII."""

    def __init__(self, stream: IO[bytes], options: ReadOptions, source: str) -> None:
        self.encoding = options.encoding
        self.notes: list[Diagnostic] = []
        self._stream, self._source = stream, source
        self._training_encoding = options.training_format and options.training_format.encoding

    @property
    def code_page(self) -> str | None:
        """The encoding, unless it is a Unicode encoding."""
        return None if (self.encoding or "utf").lower().startswith("utf") else self.encoding

    def read_blocks(self, size: int) -> Iterator[bytes]:
        decoder, offset, end = None, 0, 0
        try:
            # Ending at a line break avoids copying a remainder onto the next block.
            while block := self._stream.read(size) + self._stream.readline(_MAX_LINE_BYTES):
                offset, end = end, end + len(block)
                if self.encoding is None and block.isascii() and b"\0" not in block[:4]:
                    yield block
                    continue
                self.encoding = self.encoding or self._detect_encoding(block)
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                text = decoder.decode(block)
                yield (text if offset else text.removeprefix("\ufeff")).encode()
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InputError(
                t"{self._source} is not valid {self.encoding} near byte "
                t"{offset + getattr(error, 'start', 0):,}. Specify its {Parameter('encoding')}."
            ) from None

    def _detect_encoding(self, block: bytes) -> str:
        import chardet

        candidates = [*_CANDIDATES, self._training_encoding or "utf-8"]
        detected = chardet.detect(block, max_bytes=len(block), include_encodings=candidates)
        if detected["encoding"] is None:
            raise InputError(f"{self._source} is not a table in a supported format.")
        encoding = codecs.lookup(detected["encoding"]).name
        if encoding == "cp1252" != self._training_encoding:
            self.notes.append(Diagnostic("assumed_encoding", values={"source": self._source}))
        return encoding
