"""The `backproof` command."""

import sys
from typing import Annotated

import typer

from backproof.process.shadowing import shadowing

# Before the commands are imported, since they would fail with no hint of the cause.
if _shadowed := shadowing():
    print(f"error: {_shadowed}", file=sys.stderr)
    sys.exit(2)

from backproof.cli import (
    activation,
    certify,
    check,
    check_function,
    claims,
    derive,
    export,
    generate,
    rademacher,
    replay,
    train,
    vectors,
)
from backproof.cli.common import UNUSABLE, print_json, say
from backproof.display.text import wrapped
from backproof.version import VERSION
from derivations.errors import InputError

app = typer.Typer(
    help="Verify backpropagation code and neural-network bounds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # loading rich would double the time that --help takes
)
for command in (
    check.check,
    check_function.check_function,
    replay.replay,
    vectors.vectors,
    derive.derive,
    export.export,
    generate.generate,
    claims.claims,
    activation.activation,
    rademacher.rademacher,
    certify.certify,
    train.train,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"backproof {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="backproof")
    except (InputError, OSError) as error:
        if "--json" in sys.argv:
            print_json({"error": str(error)})
        say(wrapped(f"error: {error}"), error=True)
        sys.exit(UNUSABLE)
    except SystemExit as exit:
        # Typer exits while it handles a usage error, which it has shown on standard error.
        if "--json" in sys.argv and (told := getattr(exit.__context__, "format_message", None)):
            print_json({"error": told()})
        raise
