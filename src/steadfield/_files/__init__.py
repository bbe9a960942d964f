"""Writing results so that none is half-written, and nothing else is ever replaced."""

import glob
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import FileLock, Timeout

from ..exceptions import InputError
from .manifest import is_intact, read_manifest, write_manifest

__all__ = ["earlier_results", "is_intact", "locked", "output_folder", "tidy"]

_LOCK, _STAGING = ".steadfield-lock", ".steadfield-staging"
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make ``folder`` and keep other runs out of it. If it was new and stays empty, it goes."""
    folder = folder.resolve()
    if folder in _held.get():
        yield
        return
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the results.")
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # The system releases this lock when its process dies, so a kill leaves none behind.
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}; wait for it, or choose another folder."
        ) from None
    token = _held.set(_held.get() | {folder})
    try:
        with lock:
            try:
                yield
            finally:
                with suppress(OSError):
                    (folder / _LOCK).unlink()
    finally:
        _held.reset(token)
        with suppress(OSError):
            for path in new:
                path.rmdir()


@contextmanager
def output_folder(
    folder: Path, names: Sequence[str], overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a staging folder whose files move into ``folder`` when the block succeeds.

    ``names`` are the globs of every file that the caller may write. Those that an earlier run
    wrote are refused on entry, before any work, or replaced with ``overwrite``. No other file is
    touched, and none of ``inputs``.
    """
    inputs = [path for path in inputs if path.exists()]
    with locked(folder):
        recorded = read_manifest(folder)
        earlier = earlier_results(folder, names)
        certain = [name for name in names if glob.escape(name) == name]
        _refuse_to_replace(folder, certain, recorded, inputs)
        if earlier and not overwrite:
            raise InputError(
                f"{folder} holds earlier results ({earlier[0]}); "
                "choose another folder or pass `overwrite=True`."
            )
        staging = folder / _STAGING
        shutil.rmtree(staging, ignore_errors=True)  # of a run that was killed
        staging.mkdir()
        try:
            yield staging
            files = filter(Path.is_file, staging.rglob("*"))
            written = sorted(path.relative_to(staging).as_posix() for path in files)
            _refuse_to_replace(folder, written, recorded, inputs)
            stale = {name for name in earlier if not _is_among(folder / name, inputs)}
            _publish(staging, written, stale, recorded)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def tidy(folder: Path) -> None:
    """Remove what a killed run left in ``folder``, and the folder if that was all."""
    if (folder / _STAGING).exists():
        with suppress(InputError, OSError):  # another run has it, or it holds something
            with locked(folder):
                shutil.rmtree(folder / _STAGING)
            folder.rmdir()


def earlier_results(folder: Path, names: Sequence[str]) -> list[str]:
    """Return the files of ``folder`` that match these globs and that a run wrote."""
    return sorted(
        name for name in read_manifest(folder) if any(fnmatchcase(name, each) for each in names)
    )


def _refuse_to_replace(
    folder: Path, names: Iterable[str], recorded: set[str], inputs: list[Path]
) -> None:
    for name in names:
        path = folder / name
        if _is_among(path, inputs):
            raise InputError(f"The results would replace the input {path}; choose another folder.")
        if path.exists() and name not in recorded:
            raise InputError(
                f"The results would replace {path}, which no earlier run wrote; move it, or "
                "choose another folder."
            )


def _is_among(path: Path, others: list[Path]) -> bool:
    return path.exists() and any(path.samefile(other) for other in others)


def _publish(staging: Path, written: list[str], stale: set[str], recorded: set[str]) -> None:
    """A JSON record goes first and returns last, so one that is there vouches for the rest."""
    folder = staging.parent
    records = [name for name in written if name.endswith(".json")]
    write_manifest(folder, staging, recorded | set(written))
    for name in (*records, *stale.difference(written)):
        (folder / name).unlink(missing_ok=True)
    for name in sorted(written, key=lambda name: (name in records, "/" not in name)):
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)
    for emptied in {(folder / name).parent for name in stale} - {folder}:
        with suppress(OSError):  # it holds something
            emptied.rmdir()
    write_manifest(folder, staging, recorded - stale | set(written))
