"""How tokens and sign-ins read in the timeline."""

from onceward_plugins.wording import Wording


class AccessWording(Wording):
    """The sentences for this plugin's audit entries."""

    sentences = {
        "credential.issued": "A token with the role {role} was issued for {who}.",
        "credential.revoked": "A token of {who} was revoked.",
        "session.ended": "A browser of {who} was signed out.",
        "session.opened": "A browser signed in as {who}, with the role {role}.",
    }
