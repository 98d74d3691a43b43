"""The command `insights`. Imports are deferred, so that other commands start fast."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, ConfigFile, TeamName
from gateway.cli.output import echo, echo_error, print_json, print_table
from gateway.cli.running import gateway_of, load, run, started

if TYPE_CHECKING:
    from gateway.config import Config
    from gateway.usage.insights import Insights
    from gateway.usage.suggestions import Suggestion


ROWS = 10


def insights(
    config: ConfigFile = None,
    team: TeamName = None,
    days: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="How many days to look back, today included. Default: all that are kept."
        ),
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the suggestions to the config.")] = False,
    as_json: AsJson = False,
) -> None:
    """See what models looked for and missed. It also names tools to pin, and the tokens saved."""
    import msgspec

    from gateway.identity import Caller
    from gateway.metatools.registry import search_surface
    from gateway.usage.costs import Costs
    from gateway.usage.insights import Insights
    from gateway.usage.storage import read_usage
    from gateway.usage.suggestions import as_yaml, suggestions_from

    loaded = load(config)
    name = loaded.team_named(team)
    settings = loaded.settings.usage
    days = min(days or settings.keep_days, settings.keep_days)

    async def work() -> tuple[Insights, list["Suggestion"]]:
        async with gateway_of(loaded, "error") as gateway:
            usage = await read_usage(gateway.state.data, name, days)
            view = gateway.view_for(Caller(name))
            catalog = await started(view)
            costs = Costs.from_catalog(catalog, search_surface(view, catalog.overview))
            report = Insights.from_usage(usage, catalog, costs)
            return report, suggestions_from(report, catalog)

    report, suggestions = run(work)
    if not settings.enabled:
        echo_error("Nothing new is recorded, because `usage.enabled` is false.", "yellow")
    scope = f"for team {name} {'today' if days == 1 else f'in the last {days} days'}"
    edited = _apply(suggestions, loaded, name) if apply and suggestions else None
    if as_json:
        yaml = as_yaml(suggestions, loaded, name)
        print_json({"team": name, "days": days, **msgspec.to_builtins(report), "suggestions": yaml})
    elif edited:
        _print_suggestions(suggestions)
        echo(f"\nWritten to {edited}. A gateway that runs follows within seconds.")
    elif apply:
        echo(f"There is nothing to suggest {scope}.")
    elif report.calls or report.searches:
        echo(f"Searches: {report.searches:,}, calls: {report.calls:,}, {scope}.")
        _print(report)
        if suggestions:
            echo()
            _print_suggestions(suggestions)
            echo("\nRead the keywords first. Then run this command again with --apply, to write them to the config.")
    else:
        echo(f"No search or call is recorded {scope}. Come back once a model has used the gateway.")


def _apply(suggestions: list["Suggestion"], config: "Config", team: str) -> Path:
    """Write the suggestions to the file that holds the team's rules, and return that file."""
    from gateway.config.team_files import files_in
    from gateway.hosts.files.config_file import ConfigFile as EditedFile
    from gateway.usage.suggestions import keys_of_servers

    own_files = files_in(config.team_folder) if config.team_folder else []
    file = EditedFile.read(next((path for path in own_files if path.stem == team), config.path))
    for suggestion in suggestions:
        file = file.with_value((*keys_of_servers(config, team), *suggestion.keys), suggestion.value)
    file.save()
    return file.path


def _print_suggestions(suggestions: list["Suggestion"]) -> None:
    print_table(("Suggestions", ""), [(one.tool.name, one.summary) for one in suggestions])


def _print(report: "Insights") -> None:
    from gateway.search.render import clip

    _section(
        ("Searches that led to no call", "Times", "First hits"),
        [(clip(one.query, 60), one.count, ", ".join(one.hits) or "none") for one in report.searches_without_call],
    )
    _section(
        ("Reached only after several tries", "Failed searches", "Tried first"),
        [(one.name, one.failed_searches, "; ".join(one.queries)) for one in report.reached_after_retries],
    )
    _section(
        ("Found but never called", "Times found", "Ranked first"),
        [(one.name, one.found, one.first) for one in report.found_never_called],
    )
    _section(
        ("Worth pinning", "Calls", "Searches for it", "Tokens", ""),
        [
            (one.name, one.calls, one.searches, one.tokens, "pinned" if one.is_pinned else "")
            for one in report.worth_pinning
        ],
    )
    tokens = report.tokens
    echo(f"\nTokens saved: about {tokens.saved:,}", "bold")
    echo(f"{tokens.kept_out:,} kept out of context, less {tokens.spent_on_searches:,} spent on searches.")
    echo(f"A request carries {tokens.listed:,} tokens of tools in place of {tokens.all_tools:,}.")
    echo(tokens.method, "dim")


def _section(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    echo()
    if rows:
        print_table(columns, rows[:ROWS])
    else:
        echo(f"{columns[0]}: none", "bold")
    if len(rows) > ROWS:
        echo(f"and {len(rows) - ROWS:,} more, which --json lists", "dim")
