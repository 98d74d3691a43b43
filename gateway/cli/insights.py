"""`insights`."""

import typer

app = typer.Typer()
