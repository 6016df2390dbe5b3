"""The `kubestep` command: a thin client of the state machine and the store."""

import io
import sys


def main() -> None:
    from kubestep_tools.cli.app import run

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a character.
    sys.exit(run(sys.argv[1:]))
