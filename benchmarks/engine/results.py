"""The results as a table and a bar chart."""

from dataclasses import dataclass, field

from matplotlib.figure import Figure

TEXT_COLOR, GUIDE_COLOR, FASTER_COLOR, SLOWER_COLOR = "#1f2430", "#6b7280", "#2563a8", "#c2542d"


@dataclass(frozen=True)
class Result:
    title: str
    peer: str
    oddsmith_seconds: float
    peer_seconds: float
    gaps: list[float] = field(default_factory=list)  # Relative suboptimality: Oddsmith, the peer.

    def format_speedup(self):
        return f"{self.peer_seconds / self.oddsmith_seconds:.1f}x"

    def format_row(self):
        times = [
            f"{float(f'{1e3 * time:.3g}'):,g} ms"
            for time in (self.peer_seconds, self.oddsmith_seconds)
        ]
        gaps = ", ".join(f"{gap:.0e}" if gap else "0" for gap in self.gaps)
        return f"| {' | '.join([self.title, self.peer, *times, self.format_speedup(), gaps])} |"


def draw_chart(results, path):
    figure = Figure(figsize=(9, 0.31 * len(results) + 1), layout="constrained")
    axes = figure.subplots()
    ratios = [result.peer_seconds / result.oddsmith_seconds for result in results]
    colors = [FASTER_COLOR if ratio >= 1 else SLOWER_COLOR for ratio in ratios]
    bars = axes.barh([result.title for result in results], ratios, 0.68, color=colors)
    labels = [f"{result.format_speedup()}  ({result.peer})" for result in results]
    axes.bar_label(bars, labels, padding=4, fontsize=8.5, color=TEXT_COLOR)
    axes.axvline(1, color=GUIDE_COLOR, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1.45 * max(ratios)), ylim=(len(results) - 0.4, -0.6), xticks=[1])
    axes.set_xticklabels(["1x"])
    axes.set_title(
        "Speed-up over the fastest peer, at the same accuracy", loc="left", color=TEXT_COLOR
    )
    axes.tick_params(length=0, colors=TEXT_COLOR, labelsize=9)
    axes.spines[:].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130, bbox_inches="tight")
