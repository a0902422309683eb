"""How scripts, their runs and their approvals read in the timeline."""

from onceward import AuditEntry, Receipt
from onceward_plugins.scripts.approvals import RUN
from onceward_plugins.scripts.step_jobs import STEP_SOURCE
from onceward_plugins.wording import Sentence, Wording, Words


class ScriptWording(Wording):
    """Calls a script by its name, even once its file is gone."""

    sentences = {
        "script.approved": "The script {script} was approved for {callers}.",
        "script.paused": "The script {script} changed, so its approval was paused.",
        "script.revoked": "The approval of the script {script} was revoked.",
    }

    def actor(self, caller: str, words: Words) -> str | None:
        source, _, name = caller.partition(":")
        return f"The script {name}" if source == STEP_SOURCE else None

    def entry(self, entry: AuditEntry, words: Words) -> Sentence | None:
        if entry.kind not in self.sentences:
            return None
        details = {**entry.details, "script": _script(entry.details["target"])}
        text = words.fill(self.sentences[entry.kind], details)
        return Sentence(text, grant=details.get("grant")) if text else None

    def job(self, receipt: Receipt, words: Words) -> str | None:
        if receipt.capability != RUN:
            return None
        return words.asked(receipt, f"to run the script {_script(receipt.target)}")


def _script(target: str) -> str:
    """A script's target has its name as both name and id."""
    return target.partition("/")[2].removeprefix("#")
