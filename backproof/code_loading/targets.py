"""From the text of a target to the object that it names."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from backproof.code_loading.project import Project
from backproof.code_loading.script import Rewriter
from backproof.process.extras import install_advice
from derivations.errors import InputError, unknown_name


@dataclass(frozen=True)
class Loaded:
    value: Any
    notes: tuple[str, ...] = ()  # what was skipped


def split_target(target: str) -> tuple[str, str]:
    """The file or module of a target, and the name after its colon, which may be empty."""
    place, _, name = target.rpartition(":")
    if os.path.exists(target) or not place or not all(map(str.isidentifier, name.split("."))):
        return target, ""
    return place, name


def load(target: str, rewriter: Rewriter | None = None) -> Loaded:
    """The object for `file.py:name` or `module:name`, or the module for a file or a notebook."""
    place, name = split_target(target)
    first = name.partition(".")[0]
    if os.path.isfile(place):
        path = Path(place).resolve()
        project = Project(path.parent, rewriter)
        module = project.load(path, {first})
    elif os.path.isdir(place) and not name:
        raise InputError(f"{place} is a folder. Name a file in it.")
    elif place.endswith((".py", ".ipynb", ".m")) or not all(
        map(str.isidentifier, place.split("."))
    ):
        raise InputError(f"There is no file or folder {place}.")
    else:
        project = Project(Path.cwd(), rewriter)
        module = _module(place, project)
    value = _named(module, name, project) if name else module
    return Loaded(value, tuple(project.notes()))


def _module(name: str, project: Project) -> ModuleType:
    top, *parts = name.split(".")
    try:
        path = project.find(top)
        return project.descend(project.load(path), parts) if path else importlib.import_module(name)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and (advice := install_advice(error.name)):
            raise InputError(f"The module {error.name} is not installed. {advice}.") from None
        if isinstance(error, ModuleNotFoundError) and error.name in (name, top, *parts):
            raise InputError(f"There is no file, folder or module {name}.") from None
        raise InputError(f"Cannot import {name}. {type(error).__name__}: {error}") from None


def _named(module: ModuleType, name: str, project: Project) -> Any:
    absent = next((s.absent for s in project.scripts.values() if s.module is module), {})
    value: Any = module
    for part in name.split("."):
        try:
            value = getattr(value, part)
        except AttributeError:
            if value is module and part in absent:
                raise InputError(absent[part]) from None
            public = (n for n in dir(value) if not n.startswith("_"))
            known = [n for n in public if callable(getattr(value, n, None))]
            if not known:
                raise InputError(f"There is no {name}, nor any function or class.") from None
            raise unknown_name("name", part, known) from None
    return value
