import re

import numpy as np
import plotly.graph_objects as go
import pytest

from oddsmith.report import theme

STYLESHEET = theme.read_asset("theme.css")


def compute_luminance(color):
    channels = np.array(list(bytes.fromhex(color[1:]))) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def compute_contrast(first, second):
    darker, lighter = sorted([compute_luminance(first), compute_luminance(second)])
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("scheme_index", [0, 1], ids=["light", "dark"])
def test_contrast_meets_wcag_aa(scheme_index):
    pairs = re.findall(r"--([\w-]+): light-dark\((#\w+), (#\w+)\)", STYLESHEET)
    tokens = {name: colors[scheme_index] for name, *colors in pairs}
    text_colors = [color for name, color in tokens.items() if name.endswith(("ink", "muted"))]
    assert (
        min(
            compute_contrast(text, tokens[background])
            for text in text_colors
            for background in ("page", "card", "well")
        )
        >= 4.5
    )
    assert min(compute_contrast(color, tokens["card"]) for color in theme.SERIES) >= 3


@pytest.mark.parametrize("name", ["negative", "positive", "accent", "neutral"])
def test_css_colors_match_python_constants(name):
    assert f"--{name}: {getattr(theme, name.upper())};" in STYLESHEET


def test_plotly_accepts_layout():
    layout = go.Layout(
        theme.build_layout(theme.build_axis("Recall", range=[0, 1]), theme.build_axis())
    )
    assert layout.xaxis.title.text == "Recall"
