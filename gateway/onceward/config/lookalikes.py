"""Names what comes along when text is pasted from a word processor, a web page or a chat.

Nothing else of the line is repeated, since it may hold a secret.
"""

import re

_ADVICE = {
    r"[\u2018-\u201f\xab\xbb]": "a curly quote. Use straight quotes",
    r"[\xa0\u2007\u202f]": "a no-break space. Use plain spaces",
    r"[\u2000-\u200b\u2060\u3000\ufeff]": "an invisible character. Type the line again",
    r"^\s*```": "a Markdown fence. Remove it, and the one at the end",
}


def name_lookalike(text: str, line: int) -> str:
    """A sentence such as `Line 3 has a no-break space. Use plain spaces.`, or an empty one."""
    written = "".join(text.split("\n")[line - 1 : line])
    found = (advice for shape, advice in _ADVICE.items() if re.search(shape, written))
    return " ".join(f"Line {line} has {advice}." for advice in found)
