"""`backproof vectors`."""

from pathlib import Path
from typing import Annotated

import typer

from backproof.cli import common


def vectors(
    out: Annotated[Path, typer.Argument(help="The file to write, in JSON lines.")],
    hidden: common.Hidden = None,
    output: common.Output = None,
    loss: common.Loss = None,
    reduction: common.Reduction = None,
    penalty: common.Penalty = None,
    penalize_bias: common.PenalizeBias = None,
    dtype: Annotated[str, typer.Option(help="The precision that the code works in.")] = "float64",
    depth: Annotated[
        int | None, typer.Option(min=1, max=32, help="Only this number of weight matrices.")
    ] = None,
    one_hot: Annotated[bool, typer.Option("--one-hot", help="Only one-hot labels.")] = False,
    seed: common.Seed = 0,
    json: common.Json = False,
) -> None:
    """Write test vectors with tolerances, for any language."""
    from backproof.vectors import vector_lines
    from numeric.files import write_atomically
    from numeric.rounding import precision_of
    from proofs_check.strategies.networks import Space

    objective = common.objective_from(
        hidden=hidden,
        output=output,
        loss=loss,
        reduction=reduction,
        penalty=penalty,
        penalize_bias=penalize_bias,
    )
    precision = precision_of(dtype)
    space = Space(depths=(depth,) if depth else Space().depths, one_hot=one_hot)
    lines = vector_lines(objective, precision, space, seed)
    write_atomically(out, "\n".join(lines) + "\n")
    if json:
        common.print_json({"path": str(out), "cases": len(lines) - 1, "dtype": precision.name})
    else:
        common.say(f"Wrote {len(lines) - 1} cases in {precision.name} to {out}")
        common.say(f"  objective  {objective}")
