"""SQL that ranks each row's contributions as `predict` does for its reasons."""

from collections.abc import Sequence

from oddsmith.decision import DecisionRule
from oddsmith.export.sql.prediction import build_decision
from oddsmith.export.sql.select import SelectChain
from oddsmith.export.sql.syntax import Lines, build_switch
from oddsmith.model.reasons import SUPPORT_RESOLUTION

_LOWEST = -1e300  # replaces a value that has already been ranked


def add_support_stages(
    chain: SelectChain,
    contributions: Sequence[Sequence[str]],
    logits: Sequence[str],
    probabilities: list[str],
    rule: DecisionRule,
) -> list[str]:
    """Compute how much each contribution favours the predicted class, and return the names.

    `contributions` names a column for each contribution and output.
    """
    sql = chain.dialect
    if len(logits) == 1:
        chain.add_stage("signs", {"sign": build_decision(rule, probabilities, ["-1", "1"], sql)})
        differences = [f"sign * {names[0]}" for names in contributions]
    else:
        codes = list(map(str, range(len(logits))))
        chain.add_stage("codes", {"code": build_decision(rule, probabilities, codes, sql)})
        others = _exclude_index(chain, logits, "code")
        runner_up = build_switch(sql.build_greatest(others), others, codes)
        chain.add_stage("runners_up", {"runner_up": runner_up}, ["code"])
        differences = [
            " - ".join(
                " ".join(map(str.strip, build_switch(code, codes, names)))
                for code in ("code", "runner_up")
            )
            for names in contributions
        ]
    resolution = sql.format_double(SUPPORT_RESOLUTION)
    support = {
        chain.create_alias("support"): [f"FLOOR(({difference}) / {resolution} + 0.5)"]
        for difference in differences
    }
    consumed = {*logits, *(name for names in contributions for name in names)}
    chain.carried = [name for name in chain.carried if name not in consumed]
    chain.add_stage("support", support)
    return list(support)


def add_ranking_stages(
    chain: SelectChain, values: Sequence[str], results: Sequence[str], count: int
) -> list[Lines]:
    """Return the `results` of the `count` largest `values`. Ties keep their order."""
    indices, ranked = list(map(str, range(len(values)))), []
    remaining = list(values)
    for _ in range(min(count, len(values))):
        alias = chain.create_alias("rank")
        argmax = build_switch(chain.dialect.build_greatest(remaining), remaining, indices)
        select_list = {name: [each] for name, each in zip(values, remaining, strict=True)}
        chain.add_stage("ranks", select_list | {alias: argmax})
        chain.carried.append(alias)
        ranked.append(build_switch(alias, indices, results))
        remaining = _exclude_index(chain, values, alias)
    return ranked + [["''"]] * (count - len(ranked))


def _exclude_index(chain: SelectChain, values: Sequence[str], index: str) -> list[str]:
    lowest = chain.dialect.format_double(_LOWEST)
    return [f"CASE {index} WHEN {i} THEN {lowest} ELSE {v} END" for i, v in enumerate(values)]
