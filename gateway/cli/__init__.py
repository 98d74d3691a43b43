"""The commands: parse, call the core, print. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from gateway.cli import (
    activity,
    add,
    approve,
    demo,
    doctor,
    evaluate,
    export,
    forget,
    init,
    insights,
    install,
    login,
    policy,
    remove,
    review,
    search,
    serve,
    token,
    tools,
    tuning,
)
from gateway.cli.output import echo_error
from gateway.errors import ConfigError, ToolsiftError
from gateway.version import __version__

app = typer.Typer(
    help="An MCP gateway that shows a model a few tools and finds the rest on demand.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(serve.serve)
app.command()(serve.connect)
app.command()(demo.demo)
app.command()(tools.tools)
app.command()(search.search)
app.command()(tools.call)
app.command("eval")(evaluate.evaluate)
app.command()(forget.forget)
app.command()(review.review)
app.command()(approve.approve)
app.command()(init.init)
app.command(cls=add.AddCommand)(add.add)
app.command()(remove.remove)
app.command(cls=install.InstallCommand)(install.install)
app.command()(doctor.doctor)
app.command()(doctor.schema)
app.command()(login.login)
app.command()(login.logout)
app.command()(insights.insights)
app.command()(activity.activity)
app.add_typer(policy.app, name="policy")
app.add_typer(token.app, name="token")
app.add_typer(export.app, name="export")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"toolsift {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def run_command() -> None:
    """Run the command line. Exits with 0 for success, 1 for a failure, and 2 for a mistake in it or the config."""
    tuning.before_imports()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="toolsift")
    except ToolsiftError as error:
        echo_error(str(error))
        sys.exit(2 if _is_mistake(error) else 1)


def _is_mistake(error: ToolsiftError) -> bool:
    from gateway.search import SearchError

    return isinstance(error, ConfigError) or (isinstance(error, SearchError) and error.code == "invalid_tool_input")
