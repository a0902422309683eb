"""Whose capability each grant was made for, where a stranger's plugin and a built-in share an id.

A grant made for a stranger's capability never passes to the built-in, which may reach more.
"""

from typing import NamedTuple

from onceward.store.transaction import Transaction


class Claims(NamedTuple):
    """Who provides the capability ids that may be contested, at this start."""

    built_in: frozenset[str]
    """The built-in ones that are newer than the first release."""
    strangers: frozenset[str]
    in_doubt: bool
    """Whether a stranger failed before it could say what it claims. It may be any of them."""

    def mark(self, capability: str, earlier: int | None) -> tuple[int | None, bool]:
        """A grant's `for_built_in`, given what that was, and whether it is `withheld`."""
        if capability in self.strangers:
            return 0, False
        if capability not in self.built_in:
            return earlier, False
        meant = 1 if earlier is None and not self.in_doubt else earlier
        return meant, meant != 1


def settle(tx: Transaction, claims: Claims) -> None:
    """Bring every stored grant in step with the plugins of this start."""
    query = "SELECT DISTINCT capability, for_built_in, withheld FROM grants"
    for capability, *was in tx.rows(query):
        if (now := claims.mark(capability, was[0])) != tuple(was):
            tx.execute(
                "UPDATE grants SET for_built_in = ?, withheld = ?"
                " WHERE capability = ? AND for_built_in IS ?",
                *now,
                capability,
                was[0],
            )
