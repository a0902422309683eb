"""The warnings about scripts, for the overview and `onceward doctor`.

Every approval that is paused, or has lost its script, is among them.
"""

from onceward import Finding
from onceward_plugins.notices import NoticeKind
from onceward_plugins.scripts import sources
from onceward_plugins.scripts.document import quoted
from onceward_plugins.scripts.library import Library
from onceward_plugins.scripts.reading import is_gone

PAUSED = NoticeKind(name="approval", title="A script's approval is paused")


async def findings(library: Library, *, probe: bool) -> list[Finding]:
    """Only a diagnosis (`probe`) asks the provider, or looks at scripts that nobody approved."""
    folder = library.settings.folder
    files, passed_over = await sources.file_names(folder)
    approved = [each.name for each in await library.approvals.standing()]
    found = []
    for name in sorted({*approved, *files} if probe else approved):
        problem = library.problems.get(name)
        if probe or not sources.is_entity(name):
            problem = (await library.read(name)).problem
        approval, subject = library.approvals.current.get(name), f"scripts/{name}"
        if name in approved and is_gone(problem):
            detail = "It is approved, but the script has been deleted or renamed."
            advice = "Bring it back, or revoke it under Scripts."
            found.append(Finding("warning", subject, detail, advice))
        elif name in approved and approval and approval.paused_at_ms is not None:
            detail = "Its approval is paused, since the script has changed."
            advice = f"Read the change under Scripts, or with `onceward scripts show {name}`."
            advice += " Then approve or revoke it."
            found.append(Finding("warning", subject, detail, advice, PAUSED.name))
        elif problem and problem.code != "PROVIDER_UNAVAILABLE":  # The adapter reports that.
            advice = "Correct the script or its targets. Until then it cannot run."
            found.append(Finding("warning", subject, problem.detail, advice))
    if folder and not folder.is_dir():
        advice = "Create it, or correct `folder` under [plugins.scripts]."
        found.append(Finding("warning", "scripts", f"There is no folder {folder}.", advice))
    if passed_over:
        detail = f"{len(passed_over)} file(s) are not read, such as {quoted(passed_over[0])}."
        advice = (
            f"Keep to {sources.MAX_SCRIPTS} files, each named with up to 64 letters, digits, "
            "_ and -, and then `.yaml`."
        )
        found.append(Finding("warning", "scripts", detail, advice))
    return found
