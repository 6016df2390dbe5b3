"""The `kubestep` command: a thin client of the state machine and the store."""

import sys


def main() -> None:
    from kubestep_tools.cli.app import run

    sys.exit(run(sys.argv[1:]))
