"""Checks the sentences of a page against independently computed values."""

import re


class ClaimRegistry:
    """Sentence patterns, each with a function that asserts what the sentence states."""

    def __init__(self):
        self.checks = {}

    def register(self, *patterns):
        """Register a check for `patterns`, in which `{}` is a number and `{text}` any text."""

        def decorate(check):
            for pattern in patterns:
                regex = re.escape(pattern).replace(r"\{\}", r"([-\u2212]?\d[\d,.]*(?:e[-+]\d+)?%?)")
                self.checks[re.compile(regex.replace(r"\{text\}", "(.+?)"))] = check
            return check

        return decorate

    def verify(self, sentence, facts):
        """Run the check of the first pattern that `sentence` matches. Fail if there is none."""
        for pattern, check in self.checks.items():
            if match := pattern.fullmatch(sentence):
                return check(facts, *match.groups())
        raise AssertionError(f"No check is registered for: {sentence}")


def split_sentences(paragraphs):
    for paragraph in paragraphs:
        yield from filter(None, re.split(r"(?<=\.) (?=[A-Z\d])", " ".join(paragraph.split())))


def parse_number(text):
    value = float(text.replace("\N{MINUS SIGN}", "-").replace(",", "").removesuffix("%"))
    return value / 100 if text.endswith("%") else value


def assert_rounds_to(texts, values):
    """Assert that each of `texts` is its value, to within half a unit in its last place."""
    for text, value in zip(texts, values, strict=True):
        mantissa, _, exponent = text.removesuffix("%").partition("e")
        unit = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]) - 2 * ("%" in text))
        assert abs(parse_number(text) - value) <= 0.5001 * unit, f"{text} is not {value}"
