"""A run: every candidate trained and scored, the leaderboard and report, and the winners calibrated."""

import importlib
import logging
import os


def _import_tensorflow_quietly() -> None:
    """As it loads, it writes notices about the CPU to standard error, which no setting turns off."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(kept, 2)
        os.close(kept)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # tracing many networks in one process is not a mistake


_import_tensorflow_quietly()
