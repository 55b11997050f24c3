"""The `edged` command. Each command imports what it needs as it runs, so that the others start quickly."""

import os


def main() -> None:
    # The matrices are small: more threads would only spin, and take longer to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from edged.cli.app import app
    from edged.cli.console import run_command

    run_command(app)
