"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "-c",
        "--config",
        metavar="FILE",
        help="The config file. Default: $TOOLSIFT_CONFIG, else toolsift.yaml in your config folder.",
    ),
]
TeamName = Annotated[
    str | None, typer.Option("--team", metavar="NAME", help="The team to act as. Needed if there are several.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ServerKey = Annotated[str, typer.Argument(metavar="KEY", help="The server's key in the config.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be written, and write nothing.")]
Partial = Annotated[bool, typer.Option("--partial", help="Go on even if a server's tools are missing.")]


def host_names() -> list[str]:
    from gateway.config.hosts import known_hosts

    return list(known_hosts())


def host_name(name: str) -> str:
    if name not in host_names():
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(host_names())}.")
    return name
