"""The ``steadfield`` command.

Each public module here is one command: a function with the module's name. Commands import the
library inside their bodies, so that ``--help`` loads neither numba nor MNE.
"""

import atexit
import gc
import importlib
import logging
import pkgutil
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any

import typer

from .._progress import console, logger
from ..exceptions import InputError
from ._flags import with_flags
from ._meg_options import joined_pairs

_OBJECTS_BETWEEN_COLLECTIONS = 500_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        _command = getattr(importlib.import_module(f"{__name__}.{_module.name}"), _module.name)
        app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("steadfield"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Sparse regression and MEG source imaging when the design matrix is wrong."""


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(with_flags(record.getMessage()), soft_wrap=True)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    logger.warning("Warning: %s", message)


def main(arguments: list[str] | None = None) -> None:
    """Run a command; bad input ends in one message and exit status 1."""
    if arguments is None:  # the process is ours
        # Loading the libraries makes many objects and no garbage. Searching them for cycles, as
        # they are made and again at exit, would take most of a second.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 2, 2)
        atexit.register(gc.freeze)
    handler, level = _ConsoleHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(
                joined_pairs(sys.argv[1:] if arguments is None else arguments),
                prog_name="steadfield",
            )
    except (InputError, OSError) as error:
        logger.error("Error: %s", error)
        sys.exit(1)
    except MemoryError:
        logger.error("Error: The memory ran out; give a smaller input, or use fewer jobs.")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
