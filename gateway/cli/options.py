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
Partial = Annotated[bool, typer.Option("--partial", help="Go on even if a server's tools are missing.")]
