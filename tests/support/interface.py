"""The public interface as lines of text: `python -m tests.support.interface` prints today's."""

import inspect

import typer.main

import backproof
from backproof.cli import app


def call(function):
    """The parameters' names, kinds and defaults. Annotations may change."""
    signature = inspect.signature(function)
    kept = [p for name, p in signature.parameters.items() if not name.startswith("_")]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in kept]))


def python_lines(module, prefix):
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from python_lines(value, f"{prefix}.{name}")
        elif value is backproof.InputError:
            yield f"{prefix}.{name}, a kind of {value.__base__.__name__}"
        elif value is backproof.Report:  # checks make reports, and users read them
            yield f"{prefix}.{name}"
        else:
            yield f"{prefix}.{name}{call(value)}"


def command_lines(command, prefix):
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            shape = parameter.name.upper() + "..." * (parameter.nargs == -1)
        else:
            values = "" if parameter.is_flag else " VALUE" * parameter.nargs
            shape = "/".join(parameter.opts + parameter.secondary_opts) + values
        default = "required" if parameter.required else f"default {parameter.default!r}"
        yield f"{prefix} {shape}, {default}"
    for name, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from command_lines(subcommand, f"{prefix} {name}")


def interface():
    return [
        *python_lines(backproof, "backproof"),
        *command_lines(typer.main.get_command(app), "backproof"),
    ]


if __name__ == "__main__":
    print("\n".join(interface()))
