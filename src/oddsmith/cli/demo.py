"""`oddsmith demo`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import oddsmith
from oddsmith.errors import InputError


def demo(
    folder: Annotated[Path, Option(help="The output directory.")] = Path("oddsmith-demo"),
) -> None:
    """Fit the bundled tumour data, score sample_rows rows and write a report."""
    from oddsmith.dataset.demo import TARGET, load_tumours
    from oddsmith.io import write_table

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}. Try --folder.") from None
    data, model_path, report = (folder / f"tumours.{suffix}" for suffix in ("csv", "json", "html"))
    table = load_tumours()
    write_table(data, [table])
    print(f"Wrote scikit-learn's breast-cancer data to {data}.")

    model = oddsmith.fit(data, TARGET, miss_cost=5, output=model_path, report=report)
    print(f"\n$ {model.evaluation.result.command}\n\n{model}\n\nFour rows, scored:\n", flush=True)
    sample_rows = {name: column[[13, 19, 40, 81]] for name, column in table.items()}
    model.write_predictions(sample_rows, keep=["sample_id", TARGET])

    program = shlex.quote(sys.argv[0])
    predict = shlex.join(
        ["predict", str(model_path), str(data), "--keep", "sample_id", "--reasons", "2"]
    )
    print(f"\nOpen the report, {report}. Then try:\n\n  {program} {predict}\n  {program} lab")
