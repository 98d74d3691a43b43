"""`doctor` and `schema`."""

import typer

app = typer.Typer()
