"""The library's messages name Python arguments in backticks; a command's users need its flags."""

import re
from functools import cache

_RENAMED = {"noise_cov": "cov", "n_jobs": "jobs", "n_sources": "sources", "folder": "out"}


def with_flags(message: str) -> str:
    """Turn `name`, `name=True` and `name=value` into flags, where a command has one."""

    def flag(match: re.Match[str]) -> str:
        name = "--" + _RENAMED.get(match[1], match[1]).replace("_", "-")
        if name not in _flags():
            return match[0]
        return name if match[2] in (None, "True") else f"{name} {match[2]}"

    return re.sub(r"`(\w+)(?:=([^`]*))?`", flag, message)


@cache
def _flags() -> set[str]:
    from typer.main import get_command

    from . import app

    commands = get_command(app).commands.values()  # type: ignore[attr-defined]
    return {name for command in commands for option in command.params for name in option.opts}
