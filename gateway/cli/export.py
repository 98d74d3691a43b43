"""`export`."""

import typer

app = typer.Typer(help="Print a team's tools in the form that a model API takes.", no_args_is_help=True)
