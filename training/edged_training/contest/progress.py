"""Says how long work is going."""

import sys
import time

from edged_training.data.dataset import Progress

_EVERY_S = 10.0


def ticker(what: str) -> Progress:
    """Prints a line now and then. Not through logging, which a worker process has not set up."""
    due = time.monotonic() + _EVERY_S

    def tick(message: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _EVERY_S
            print(f"edged: {what}: {message}", file=sys.stderr, flush=True)

    return tick
