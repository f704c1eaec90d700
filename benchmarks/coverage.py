"""How often the 95% intervals cover the true value: `python -m benchmarks.coverage [NAME...]`.

The true value is the metric on two million rows from the distribution of a trial's 500. The
second table is for the paired difference from a model whose logits have added noise.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from oddsmith.decision import DecisionOptions
from oddsmith.validation.comparison import Candidate, compare_candidates

ROW_COUNT = 500
TRIAL_COUNT = 2000
POPULATION_SIZE = 2_000_000


@dataclass(frozen=True)
class Scenario:
    """Calibrated scores, whose logits are normal with this mean and scale."""

    mean: float = 0.0
    scale: float = 1.5
    miss_cost: float = 1.0
    class_count: int = 2
    is_weighted: bool = False
    group_size: int = 1  # a group's rows share most of their score and of their label noise

    def draw_sample(self, row_count, rng, use_groups):
        """Return the labels, the logits, the weights and the groups."""
        group = np.arange(row_count) // self.group_size

        def draw_correlated(draw, column_count):
            shape = row_count, column_count
            shared, independent = draw(size=shape)[group], draw(size=shape)
            return np.where(rng.random((row_count, 1)) < 0.8, shared, independent)

        logits = self.mean + self.scale * draw_correlated(rng.normal, self.class_count - 1)
        logits = np.column_stack([np.zeros(row_count), logits])
        y = (draw_correlated(rng.random, 1) > softmax(logits, 1).cumsum(axis=1)[:, :-1]).sum(axis=1)
        weight = rng.lognormal(0, 0.6, row_count) if self.is_weighted else None
        return y, logits, weight, group if use_groups and self.group_size > 1 else None

    def build_rule(self):
        costs = 1 - np.eye(self.class_count)
        costs[-1] *= self.miss_cost
        return DecisionOptions(costs=costs).build_rule(self.class_count)

    def simulate_metrics(self, row_count, rng, use_groups):
        y, logits, weight, group = self.draw_sample(row_count, rng, use_groups)
        return self.build_rule().evaluate(y, softmax(logits, 1), weight, group).metrics

    def simulate_differences(self, row_count, rng, use_groups):
        y, logits, weight, group = self.draw_sample(row_count, rng, use_groups)
        noisy = logits + rng.normal(0, self.scale / 3, logits.shape)
        candidates = [Candidate("", softmax(x, 1), self.build_rule()) for x in (noisy, logits)]
        classes = list(range(self.class_count))
        return compare_candidates(candidates, "y", classes, y, weight, group).models[1].differences


SCENARIOS = {
    "balanced": Scenario(),
    "rare": Scenario(mean=-2.7, miss_cost=5),  # 12% events: 60 rows
    "weak": Scenario(mean=-1.5, scale=0.6, miss_cost=4),
    "strong": Scenario(mean=-5.3, scale=4, miss_cost=2),  # 11% events, AUC 0.96
    "weighted": Scenario(mean=-1.5, miss_cost=3, is_weighted=True),
    "grouped": Scenario(mean=-1, miss_cost=2, group_size=5),
    "4 classes": Scenario(miss_cost=2, class_count=4),
}


def measure_coverage(
    scenario, trials=TRIAL_COUNT, population=POPULATION_SIZE, use_groups=True, is_paired=False
):
    simulate = scenario.simulate_differences if is_paired else scenario.simulate_metrics
    rng = np.random.default_rng(0)
    truth = simulate(population, rng, use_groups=False)
    covered_counts, trial_counts = Counter(), Counter()
    for _ in range(trials):
        for name, estimate in simulate(ROW_COUNT, rng, use_groups).items():
            if estimate.low is not None:
                trial_counts[name] += 1
                covered_counts[name] += estimate.low <= truth[name].value <= estimate.high
    return {name: covered_counts[name] / count for name, count in trial_counts.items()}


measure_paired_coverage = partial(measure_coverage, is_paired=True)


def print_table(results):
    print("| Metric |", " | ".join(results), "|")
    print("|---" * (len(results) + 1) + "|")
    for metric in next(iter(results.values())):
        cells = (
            f"{100 * rates[metric]:.1f}" if metric in rates else "" for rates in results.values()
        )
        print(f"| {metric} |", " | ".join(cells), "|", flush=True)


def main():
    names = sys.argv[1:] or list(SCENARIOS)
    results = {name: measure_coverage(SCENARIOS[name]) for name in names}
    if "grouped" in names:
        results["groups ignored"] = measure_coverage(SCENARIOS["grouped"], use_groups=False)
    print_table(results)
    print()
    print_table({name: measure_paired_coverage(SCENARIOS[name]) for name in names})


if __name__ == "__main__":
    main()
