"""The `eval` command. Search and the core are imported inside it, so that other commands start quickly."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, ConfigFile, TeamName
from gateway.cli.output import echo, echo_error, print_json, print_table
from gateway.cli.running import started, with_team
from gateway.cli.search import search_unrecorded, wait_until_settled
from gateway.errors import Unavailable

if TYPE_CHECKING:
    from gateway.core import CallerView, Gateway
    from gateway.search import SearchRequest, SearchResult
    from gateway.search.evaluation import Case, Placing
    from gateway.search.service import SearchService


def evaluate(
    queries: Annotated[
        Path, typer.Argument(metavar="FILE", help='JSON Lines: {"query": "...", "relevant": ["tool_name"]}')
    ],
    min_hit1: Annotated[float, typer.Option(metavar="X", min=0, max=1, help="Exit with 1 below this hit@1.")] = 0,
    min_hit5: Annotated[float, typer.Option(metavar="X", min=0, max=1, help="Exit with 1 below this hit@5.")] = 0,
    misses: Annotated[int, typer.Option(metavar="N", min=0, help="How many of the worst misses to show.")] = 10,
    config: ConfigFile = None,
    team: TeamName = None,
    as_json: AsJson = False,
) -> None:
    """Score search on your own queries. The misses and thresholds are those of the configured ranker."""
    from gateway.search.evaluation import scores_of, worst_of

    cases = _read_cases(queries)
    placings = with_team(config, team, lambda gateway, view: _placings_by_ranker(gateway, view, cases))
    scores = {ranker: scores_of(each) for ranker, each in placings.items()}
    configured = next(iter(placings))
    worst = worst_of(placings[configured], misses)
    if as_json:
        print_json({"queries": len(cases), "rankers": scores, "misses": list(map(_as_json, worst))})
    else:
        rows = ((ranker, len(cases), *(f"{score:.3f}" for score in each.values())) for ranker, each in scores.items())
        print_table(("Ranker", "Queries", "hit@1", "hit@5", "MRR"), rows)
        _print_misses(worst)
    thresholds = {"hit@1": min_hit1, "hit@5": min_hit5}
    too_low = [measure for measure, least in thresholds.items() if scores[configured][measure] < least]
    for measure in too_low:
        echo_error(f"{measure} is {scores[configured][measure]:.3f}, below {thresholds[measure]}.")
    raise typer.Exit(1 if too_low else 0)


def _read_cases(file: Path) -> list["Case"]:
    from gateway.search.evaluation import BadQueries, read_cases

    try:
        return read_cases(file.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        reason = "it is not UTF-8. Save it as that."
    except OSError as error:
        reason = f"{error.strerror}."
    except BadQueries as error:
        reason = str(error)
    echo_error(f"{file}: {reason}")
    raise typer.Exit(2)


async def _placings_by_ranker(
    gateway: "Gateway", view: "CallerView", cases: list["Case"]
) -> dict[str, list["Placing"]]:
    """Run the cases on the configured ranker, and then on `bm25` for comparison."""
    from gateway.config.models.search import SearchConfig
    from gateway.search.service import SearchService

    catalog = await started(view)
    service = gateway.search_service
    for case in cases:
        for label in case.unknown_in(catalog):
            nearest = "".join(f" Did you mean {name}?" for name in catalog.nearest(label, 1))
            echo_error(f"Warning: line {case.line}: the team has no tool `{label}`.{nearest}", "yellow")
    await wait_until_settled(gateway, view, catalog)
    placings: dict[str, list[Placing]] = {}
    placings[service.settings.ranker] = await _placings(service, partial(search_unrecorded, view), cases)
    if "bm25" not in placings:
        baseline = SearchService(
            SearchConfig(ranker="bm25", learn=service.settings.learn), gateway.state.cache, gateway.learning
        )
        placings["bm25"] = await _placings(baseline, partial(baseline.find, catalog, team=view.caller.team), cases)
    return placings


async def _placings(
    service: "SearchService", search: Callable[["SearchRequest"], Awaitable["SearchResult"]], cases: list["Case"]
) -> list["Placing"]:
    from gateway.search import SearchRequest
    from gateway.search.evaluation import DEPTH, placing_of

    placings = []
    for case in cases:
        result = await search(SearchRequest(case.query, limit=DEPTH))
        if service.failure:
            raise Unavailable(f"Cannot score `{service.settings.ranker}`: the gateway is {service.status}")
        placings.append(placing_of(case, result.hits, result.catalog))
    return placings


def _as_json(miss: "Placing") -> dict[str, object]:
    case = miss.case
    return {"line": case.line, "query": case.query, "relevant": case.relevant, "rank": miss.rank, "first": miss.first}


def _print_misses(misses: list["Placing"]) -> None:
    if misses:
        echo()
        rows = ((miss.rank or "-", miss.case.relevant[0], miss.first or "-", miss.case.query) for miss in misses)
        print_table(("Rank", "Wanted", "First", "Query"), rows)
