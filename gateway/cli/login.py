"""`login` and `logout`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gateway.cli.options import ConfigFile, TeamName
from gateway.cli.output import say
from gateway.cli.running import load, run
from gateway.errors import ConfigError

if TYPE_CHECKING:
    from gateway.config import Config, Launch
    from gateway.downstream.oauth.sign_in import SignIn

app = typer.Typer()
T = TypeVar("T")
ServerKey = Annotated[str, typer.Argument(metavar="SERVER", help="The server's key in the config.")]
UserName = Annotated[str, typer.Option(help="Whose sign-in it is: a token's name, or jwt:SUBJECT.", show_default=False)]


@app.command()
def login(server: ServerKey, config: ConfigFile = None, team: TeamName = None, user: UserName = "") -> None:
    """Sign in to a server that has `auth: oauth`. A running gateway takes it up by itself."""
    _with_sign_in(config, server, team, user, lambda sign_in: sign_in.in_local_browser())
    say(f"Signed in to {server}.", "green")


@app.command()
def logout(server: ServerKey, config: ConfigFile = None, team: TeamName = None, user: UserName = "") -> None:
    """Forget a sign-in, and ask its issuer to revoke it."""
    is_revoked = _with_sign_in(config, server, team, user, lambda sign_in: sign_in.end())
    say(f"No sign-in to {server} is stored now." + " Its issuer has revoked the tokens." * is_revoked)


def _with_sign_in(
    file: Path | None, server: str, team: str | None, user: str, work: Callable[["SignIn"], Awaitable[T]]
) -> T:
    from contextlib import aclosing

    from gateway.downstream.oauth import SignIns
    from gateway.logs import start_logging
    from gateway.state import open_state

    config = load(file)
    launch = _launch(config, server, team, user)
    start_logging(config.secrets, config.settings.log)

    async def main() -> T:
        async with aclosing(open_state(config.settings)) as state:
            return await work(SignIns(state.data, config.secrets, config.path).of(launch))

    return run(main)


def _launch(config: "Config", server: str, team: str | None, user: str) -> "Launch":
    """Refuses a sign-in that no caller would use, or that others than the named user would."""
    from gateway.config import Caller
    from gateway.config.resolved import user_of_jwt
    from gateway.config.section import did_you_mean

    users_of_it = [name for name, settings in config.teams.items() if server in settings.servers]
    if not users_of_it:
        known = sorted({key for settings in config.teams.values() for key in settings.servers})
        raise ConfigError(f"{config.path}: no team has a server `{server}`. {did_you_mean(server, known)}")
    is_clear = len(users_of_it) == 1 or config.settings.servers[server].isolation == "shared"
    caller = Caller(config.team_named(team or (users_of_it[0] if is_clear else None)), user)
    if caller.team not in users_of_it:
        raise ConfigError(f"{config.path}: the team `{caller.team}` has no server `{server}`.")
    launch = config.launch(server, caller)
    if launch.problem or launch.auth is None:
        raise ConfigError(launch.problem or f"{config.path}: `{server}` has no sign-in. Give it `auth: oauth`.")
    if user and launch.auth.owner != caller:
        raise ConfigError(f"Users share one sign-in to `{server}`. Leave out --user.")
    named = [one.user for some in config.callers_by_token_hash.values() for one in some if one.team == caller.team]
    if user and user not in named and not (config.settings.jwt and user.startswith(user_of_jwt(""))):
        raise ConfigError(
            f"The team `{caller.team}` has no user `{user}`. {did_you_mean(user, list(filter(None, named)))}"
        )
    return launch
