"""Runs `onceward` commands, each in a process of its own.

Each is forked from one that has only imported the product, since importing is most of a start.
"""

import ctypes
import multiprocessing
import os
import sys
from collections.abc import Sequence
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from unittest.mock import patch

from faults.sabotage import SAFEGUARDS
from onceward.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")


class Launcher:
    """One for each process. What it starts has `shim` loaded, and lacks those safeguards."""

    def __init__(self, shim: Path, without: Sequence[str]) -> None:
        self._without = without
        _FORKS.set_forkserver_preload(["faults.preloaded"])
        with patch.dict(os.environ, LD_PRELOAD=str(shim)):
            forkserver.ensure_running()
        first = _FORKS.Process(target=int)  # It waits for the imports, before any timer runs.
        first.start()
        first.join()

    def start(self, arguments: Sequence[object], log: Path, panel: Path | None) -> BaseProcess:
        """With a `panel`, the command meets the faults of that machine."""
        given = ([str(each) for each in arguments], log, panel, self._without)
        process = _FORKS.Process(target=_run, args=given)
        process.start()
        return process


def _run(arguments: list[str], log: Path, panel: Path | None, without: Sequence[str]) -> None:
    with log.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    del os.environ["LD_PRELOAD"]
    if panel:
        ctypes.CDLL(None).faults_attach(bytes(panel))
    for name in without:
        setattr(*SAFEGUARDS[name])
    main(arguments, "onceward")
