"""`python -m faults.fuzz PARSER SECONDS`: feed one of `PARSERS` with atheris.

It exits at the first input that breaks a check, and prints it. Keep that input as a test.
"""

import sys
import tempfile
from pathlib import Path

import atheris  # type: ignore[import-not-found,import-untyped,unused-ignore]

with atheris.instrument_imports(include=["onceward", "onceward_plugins"]):
    from faults.parsers import CONTRACT_EXAMPLES, PARSERS
    from tests.support.shared import absence

if __name__ == "__main__":
    name, seconds = sys.argv[1:]
    if name == "json" and (reason := absence(CONTRACT_EXAMPLES)):
        print(f"WARNING: no CloudLink message is among the examples. {reason}", file=sys.stderr)
    print(f"== {name}, from {len(PARSERS[name].examples)} examples", file=sys.stderr)
    folder = Path(tempfile.mkdtemp(prefix=f"onceward-fuzz-{name}-"))
    for number, example in enumerate(PARSERS[name].examples):
        (folder / str(number)).write_bytes(example)
    options = [
        f"-max_total_time={seconds}",
        "-timeout=10",
        "-seed=1",
        f"-artifact_prefix={folder}/",
    ]
    atheris.Setup(
        [name, *options, "-verbosity=0", "-print_final_stats=1", str(folder)], PARSERS[name].check
    )
    atheris.Fuzz()
