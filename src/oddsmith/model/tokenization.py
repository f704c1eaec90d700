"""A bag of words: the unigrams and bigrams of each text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from typing import Self

import numpy as np
from scipy.sparse import csr_array

MIN_DOCUMENT_FREQUENCY = 2

_SEPARATOR = "\x00"  # between the texts of a batch, which one regular expression search splits
_UNKNOWN_INDEX, _SEPARATOR_INDEX = -1, -2
_BATCH_CHARACTERS = 1_000_000
# A word is a run of anything but space and punctuation, so that vowel signs stay in their words.
# A symbol, an emoji or a character of a script without spaces is a word by itself.
_WORD = re.compile(
    r"[^\s\x00-/:-@\[-`{-\xbf\u2000-\u2bff\u3000-\u9fff\U0001f000-\U0001faff]+"
    r"|<[0-9]+-digits>"
    r"|[^\s\x01-\x1f.,;:'\"()\[\]_\-\u2000-\u206f\u3001\u3002]"
)
_LONG_NUMBER = re.compile(r"[0-9]{5,}")


class Vocabulary:
    """An index of tokens. A token is a word, or two words joined by a space."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self._word_indices = words = {t: i for i, t in enumerate(tokens) if " " not in t}
        bigrams = [(token.partition(" "), i) for i, token in enumerate(tokens) if " " in token]
        entries = sorted((self._encode_bigram(words[a], words[b]), i) for (a, _, b), i in bigrams)
        entries.append((np.iinfo(np.int64).max, -1))  # a sentinel keeps searchsorted in bounds
        self._bigram_keys, self._bigram_indices = np.array(entries).T.copy()
        words[_SEPARATOR] = _SEPARATOR_INDEX

    @classmethod
    def from_texts(cls, texts: np.ndarray, max_size: int) -> Self:
        """Select the `max_size` tokens of highest document frequency, in sorted order."""
        word_counts: Counter[str] = Counter()
        for batch in _tokenize_batches(texts):
            word_counts.update(batch)
        del word_counts[_SEPARATOR]
        words = sorted(w for w, count in word_counts.items() if count >= MIN_DOCUMENT_FREQUENCY)
        unigrams, size, batch_keys = cls(words), len(words), []
        for row_count, rows, indices, starts in unigrams._find_words(texts):
            # Bigram keys follow the unigram indices, so that one pass counts both.
            bigram_keys = size + unigrams._encode_bigram(indices[starts], indices[starts + 1])
            cells = np.append(indices, bigram_keys) * row_count + np.append(rows, rows[starts])
            batch_keys.append(_sort_unique(cells) // row_count)
        keys, frequencies = np.unique(np.concatenate(batch_keys), return_counts=True)
        # No bigram is more frequent than its unigrams, which the stable sort therefore keeps too.
        token_count = min(max_size, (frequencies >= MIN_DOCUMENT_FREQUENCY).sum())
        selected = keys[np.argsort(-frequencies, kind="stable")[:token_count]].tolist()
        return cls(
            sorted(
                words[key] if key < size else f"{words[key // size - 1]} {words[key % size]}"
                for key in selected
            )
        )

    def transform(self, texts: np.ndarray) -> csr_array:
        """Return the binary document-term matrix, with each row scaled to unit L2 norm."""
        batch_counts, batch_indices = [], []
        size = max(1, len(self.tokens))
        for row_count, rows, indices, starts in self._find_words(texts):
            keys = self._encode_bigram(indices[starts], indices[starts + 1])
            entries = self._bigram_keys.searchsorted(keys)
            is_known = self._bigram_keys[entries] == keys
            bigrams = rows[starts[is_known]] * size + self._bigram_indices[entries[is_known]]
            rows, indices = np.divmod(_sort_unique(np.append(rows * size + indices, bigrams)), size)
            batch_counts.append(np.bincount(rows, minlength=row_count))
            batch_indices.append(indices.astype(np.int32))
        counts = np.concatenate(batch_counts)
        indptr = np.append(0, counts.cumsum()).astype(np.int32)
        values = np.repeat(np.maximum(counts, 1) ** -0.5, counts)
        shape = len(texts), len(self.tokens)
        return csr_array((values, np.concatenate(batch_indices), indptr), shape)

    def _encode_bigram(self, first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray | int:
        return first * len(self.tokens) + second

    def _find_words(
        self, texts: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Yield each batch's row count, its known words' rows and indices, and bigram starts."""
        for words in _tokenize_batches(texts):
            lookups = map(self._word_indices.get, words, repeat(_UNKNOWN_INDEX))
            indices = np.fromiter(lookups, np.int64, len(words))
            is_separator, known = indices == _SEPARATOR_INDEX, np.flatnonzero(indices >= 0)
            starts = np.flatnonzero(np.diff(known) == 1)
            yield int(is_separator.sum()), np.cumsum(is_separator)[known], indices[known], starts


def _tokenize_batches(texts: np.ndarray) -> Iterator[list[str]]:
    """Yield the words of each batch of texts, with `_SEPARATOR` after each text."""
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    for batch in np.split(texts, np.flatnonzero(np.diff(ends // _BATCH_CHARACTERS)) + 1):
        joined = "".join([f"{text.replace(_SEPARATOR, ' ')}{_SEPARATOR}" for text in batch])
        folded = unicodedata.normalize("NFKC", joined).casefold()
        # Telephone and account numbers rarely repeat, but their lengths do.
        yield _WORD.findall(_LONG_NUMBER.sub(lambda digits: f"<{len(digits[0])}-digits>", folded))


def _sort_unique(keys: np.ndarray) -> np.ndarray:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]
