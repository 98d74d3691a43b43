"""Who is looking at the dashboard, and what they may see and do there."""

from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request

from gateway.core import Gateway
from gateway.identity import Caller, Role
from gateway.serve.auth.authenticator import Authenticator
from gateway.serve.auth.result import AuthenticationError, AuthResult
from gateway.serve.auth.sessions import Sessions, session_of
from gateway.state import StoreError


@dataclass(frozen=True)
class Viewer:
    user: str
    role: Role
    teams: list[str]
    session: str | None
    """None for a token in a header, and on a gateway that needs none."""
    sees_everyone: bool
    """Whether other users' calls are shown, and which tools are forbidden. An open gateway has only its owner."""

    @property
    def sees_all_waiting_calls(self) -> bool:
        return self.role != "agent" or self.sees_everyone

    @property
    def may_approve_calls(self) -> bool:
        return self.role != "agent" and self.session is not None

    @property
    def may_accept_changes(self) -> bool:
        """Accepted definitions hold for every team, so only an operator may add to them."""
        return self.role == "operator" and self.session is not None

    @property
    def signature(self) -> str:
        """The name under which an approval is recorded."""
        return f"{self.role}:{self.user}"


async def identify_viewer(request: Request, authorization: str | None, team: str | None) -> Caller:
    """Put the request's `viewer` in its state, and return whose view of `team` it is shown.

    A session counts before a password that the browser has kept, and after a bearer token.
    An operator has the view of the team as a whole, as the commands do.
    """
    gateway: Gateway = request.state.gateway
    authenticator: Authenticator = request.state.authenticator
    is_bearer = request.headers.get("authorization", "").lower().startswith("bearer ")
    session = None if is_bearer or authenticator.is_open else session_of(request)
    if session:
        try:
            credential = await Sessions(gateway.state.data).credential_of(session)
        except StoreError:
            raise HTTPException(503, "The gateway cannot read its sessions just now. Try again shortly.") from None
        if credential is None:
            raise AuthenticationError("Your session has ended. Sign in again.")
        found = await authenticator.recheck(credential)
    else:
        found = await authenticator.check_and_log(authorization)
    is_operator = found.role == "operator"
    callers = tuple(caller for caller in found.callers if caller.team in gateway.config.teams)
    if is_operator:
        callers = tuple(map(Caller, gateway.config.teams))
    teams = [caller.team for caller in callers]
    user = found.jwt_user or _user_of_token(found, team)
    request.state.viewer = Viewer(user, found.role, teams, session, is_operator or authenticator.is_open)
    return authenticator.caller_in(found._replace(callers=callers), team)


def _user_of_token(found: AuthResult, team: str | None) -> str:
    """Return a token's user. One in the config may have another name in each team."""
    users = dict(found.callers)
    return users.get(team or "", next(iter(users.values()), ""))
