"""`init` and `install`."""

import typer

app = typer.Typer()
