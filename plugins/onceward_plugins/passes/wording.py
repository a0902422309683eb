"""How passes and their codes read in the timeline and the console.

A link or a code can be handed on, so each is "issued to" a guest, who is never said to have acted.
"""

from collections import Counter
from collections.abc import Mapping

from onceward import AuditEntry, Host, Receipt, Transaction
from onceward_plugins.passes import store
from onceward_plugins.passes.model import CODE_CALLER, PREFIX, caller_of
from onceward_plugins.passes.times import local
from onceward_plugins.wording import Sentence, Wording, Words

_SET = "The gateway asked to set the code issued to {who} in slot {code_slot} of {target}."
_CLEAR = "The gateway asked to clear the code issued to {who} from slot {code_slot} of {target}."
_COVERS = {
    "pass.created": "It covers {targets}.",
    "pass.changed": "It covers {targets}, from {starts_at_ms} until {ends_at_ms}.",
}
_ENDED = "The link issued to {caller} was refused: its pass is over."


class PassWording(Wording):
    """Names guests, and tells what became of their passes and codes."""

    sentences = {
        "pass.created": "A pass was issued to {who}, from {starts_at_ms} until {ends_at_ms}.",
        "pass.extended": "The pass issued to {who} now ends on {ends_at_ms}.",
        "pass.changed": "The pass issued to {who} was changed.",
        "pass.revoked": "The pass issued to {who} was revoked.",
        "pass.erased": "A pass was erased, with its guest's name.",
        "code.set": "The code issued to {who} was seen in slot {slot} of {target}.",
        "code.missing": "The code issued to {who} is not in slot {slot} of {target}.",
        "code.copied": "The code issued to {who} was also seen in slot {slot} of {target}.",
        "code.removed": "The code issued to {who} is gone: slot {slot} of {target} reads empty.",
        "code.replaced": "Another code took the place of the one issued to {who}, in {target}.",
        "code.dismissed": "The code issued to {who} was marked as gone from {target}, unobserved.",
        "code.shown": "The code issued to {who} was shown to {by}.",
        "code.changed": "A new code was issued to {who}, in place of the old one.",
        "code.retried": "More attempts were allowed for the code issued to {who}, in {target}.",
    }

    def __init__(self, host: Host, passes: store.Passes) -> None:
        self._host = host
        self._passes = passes

    async def names(self) -> Mapping[str, str]:
        """Guests of one name are told apart by when their passes start."""

        def read(tx: Transaction) -> dict[str, str]:
            found = store.names(tx)
            counts = Counter(found.values())
            for pass_id, name in found.items():
                if counts[name] > 1:
                    start = local(self._passes.get(tx, pass_id).starts_at_ms, self._host.time_zone)
                    found[pass_id] = f"{name} ({start.day} {start:%b %Y, %H:%M})"
            return {caller_of(pass_id): name for pass_id, name in found.items()}

        return await self._host.read(read)

    def unnamed(self, caller: str) -> str | None:
        if caller == CODE_CALLER:
            return "the gateway"
        return "an erased guest" if caller.startswith(PREFIX) else None

    def actor(self, caller: str, words: Words) -> str | None:
        if caller == CODE_CALLER:
            return "The gateway"
        return f"The pass issued to {words.name(caller)}" if caller.startswith(PREFIX) else None

    def entry(self, entry: AuditEntry, words: Words) -> Sentence | None:
        details = entry.details
        if entry.kind == "request.refused" and details.get("code") == "PASS_ENDED":
            text = words.fill(_ENDED, details)
            return Sentence(text) if text else None
        told = super().entry(entry, words)
        if not (told and entry.kind.startswith("pass.")):
            return told
        covers = words.fill(_COVERS.get(entry.kind), details)
        # A pass's grant set has its caller's id.
        return Sentence(told.text, covers or "", grant=details.get("who"))

    def is_routine(self, entry: AuditEntry) -> bool:
        """A pass's grants follow its codes from slot to slot, and the codes' lines tell that."""
        return entry.kind == "grant.stored" and entry.details.get("by") == CODE_CALLER

    def job(self, receipt: Receipt, words: Words) -> str | None:
        who = receipt.on_behalf_of or ""
        if receipt.caller != CODE_CALLER or not who.startswith(PREFIX):
            return None
        details = {**receipt.arguments, "who": who, "target": receipt.target}
        return words.fill(_SET if "usercode" in receipt.arguments else _CLEAR, details)
