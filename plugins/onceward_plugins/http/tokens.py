"""The controls behind `onceward tokens`.

A new token always comes with what its name's grants already allow.
"""

from msgspec import Struct

from onceward import Host, Refusal, Transaction
from onceward_plugins.http.credentials import Credential, Credentials, Role


class Issued(Struct, frozen=True):
    """A new credential, the only copy of its token, and what it can already do."""

    credential: Credential
    token: str
    already_allowed: list[str]


class TokenControls:
    """Makes, lists and revokes the credentials of `api:` callers."""

    def __init__(self, host: Host, credentials: Credentials) -> None:
        self._host = host
        self._credentials = credentials
        host.add_control("tokens.issue", self.issue)
        host.add_control("tokens.list", self.all)
        host.add_control("tokens.revoke", self.revoke)

    async def issue(
        self, name: str, role: Role = "caller", note: str = "", by: str = "command"
    ) -> Issued:
        """Make a credential for `api:NAME`."""
        caller = "api:" + name.strip().removeprefix("api:")

        def issue(tx: Transaction) -> Issued:
            credential, token = self._credentials.issue(tx, caller, role, by=by, note=note)
            return Issued(credential, token, self._credentials.already_allowed(tx, credential))

        return await self._host.write(issue)

    async def all(self) -> list[Credential]:
        """Every stored credential, oldest first."""
        return self._credentials.all()

    async def revoke(self, name: str, by: str = "command") -> list[Credential]:
        """Revoke the credential with this id, or all of the caller with this name."""
        found = [
            each
            for each in self._credentials.all()
            if each.revoked_at_ms is None
            and (name == each.id or each.caller in (name, f"api:{name}"))
        ]
        if not found:
            raise Refusal(
                "CREDENTIAL_NOT_FOUND",
                "No credential in force has this name or id. See `onceward tokens list`. "
                "To replace the admin token, edit its file and run `onceward reload`.",
            )

        def revoke_each(tx: Transaction) -> None:
            for credential in found:
                self._credentials.revoke(tx, credential.id, by=by)

        await self._host.write(revoke_each)
        return found
