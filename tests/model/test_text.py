from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.model import (
    describe_reasons,
    tokenization,
)
from oddsmith.model.tokenization import Vocabulary


def learn_tokens(*texts, max_size=1000):
    return Vocabulary.from_texts(np.array(texts, object), max_size).tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Free, FREE!", ["!", "free", "free !", "free free"]),
        ("£5", ["5", "£", "£ 5"]),
        ("call 09061701461", ["<11-digits>", "call", "call <11-digits>"]),
        ("退款", ["款", "退", "退 款"]),
        ("हिन्दी", ["हिन्दी"]),
        ("cafe\u0301\x00", ["café"]),
    ],
)
def test_tokenization_of_symbols_digits_and_scripts(text, expected):
    assert learn_tokens(text, text) == expected


texts = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=6), min_size=1, max_size=12)


@given(texts, st.integers(1, 60), st.sampled_from([5, 1_000_000]))
def test_vocabulary_matches_naive_count(split, max_size, batch):
    token_sets = [{*text, *map(" ".join, pairwise(text))} for text in split]
    counts = Counter(token for tokens in token_sets for token in tokens)
    joined = np.array([" ".join(text) for text in split], object)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenization, "_BATCH_CHARACTERS", batch)
        vocabulary = Vocabulary.from_texts(joined, max_size)
        matrix = vocabulary.transform(joined)
    repeated = sorted((count for count in counts.values() if count > 1), reverse=True)
    assert (
        sorted((counts[token] for token in vocabulary.tokens), reverse=True) == repeated[:max_size]
    )
    for tokens, row in zip(token_sets, np.split(matrix.indices, matrix.indptr[1:-1]), strict=True):
        assert sorted(vocabulary.tokens[i] for i in row) == sorted(tokens & set(vocabulary.tokens))


def test_bigram_effect_overrides_unigrams(make_frame, train, rng):
    messages = rng.choice(["good", "bad", "not good", "not bad"], 400)
    model = train(make_frame(message=messages), np.isin(messages, ["good", "not bad"]))
    new = make_frame(message=["Good.", "not good points all", "NOT BAD", "bad"])
    assert (model.compute_logits(new)[:, 0] > 0).tolist() == [True, False, True, False]
    reason = describe_reasons(model, new, np.array([1, 0, 1, 0]), 1, ["cross", "glad"])[0][1]
    assert reason.startswith('message has wording such as "not good"')


def test_empty_vocabulary_has_no_effect(make_frame, train):
    frame = make_frame(message=["one", "two", "", "four"])
    assert train(frame, [0, 1, 1, 1]).compute_probabilities(frame)[:, 1] == pytest.approx(0.75)
