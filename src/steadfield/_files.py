"""Writing results so that none is half-written and none is replaced unasked."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .exceptions import InputError


@contextmanager
def output_folder(folder: Path, patterns: Sequence[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a staging folder whose files move into ``folder`` when the block succeeds.

    ``patterns`` are the globs of every file that the caller may write. Matches are earlier
    results: they are refused on entry, before any work, or replaced with ``overwrite``.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the results.")
    earlier = sorted({path for pattern in patterns for path in folder.glob(pattern)})
    if earlier and not overwrite:
        raise InputError(
            f"{folder} holds earlier results ({earlier[0].name}); "
            "choose another folder or pass --overwrite."
        )
    # Renames are atomic only within a file system, so stage beside the destination.
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.is_dir())
    with tempfile.TemporaryDirectory(prefix=".steadfield-", dir=nearest) as staging:
        yield Path(staging)
        folder.mkdir(parents=True, exist_ok=True)
        written = [path.replace(folder / path.name) for path in sorted(Path(staging).iterdir())]
    for stale in set(earlier) - set(written):
        stale.unlink()


def spreadsheet_text(text: str) -> str:
    """Return a CSV cell that a spreadsheet shows as text and never runs as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
