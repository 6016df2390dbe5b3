"""Plays the demo and saves its screen for the README: `python -m kubestep_tools.demo.picture`."""

import re
import sys

from rich.console import Console

from kubestep_tools.app import app_root
from kubestep_tools.cli.screen import Screen
from kubestep_tools.demo import play


def main() -> int:
    screen = Screen(sys.stdout)
    screen.is_terminal = True
    screen.console = Console(record=True, force_terminal=True, width=80, markup=False)
    if status := play(screen):
        return status
    picture = screen.console.export_svg(title="kubestep demo", unique_id="demo")
    # rich links to web fonts, which a picture inside a page may not load anyway.
    picture = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    (app_root() / "docs" / "demo.svg").write_text(picture)
    return 0


if __name__ == "__main__":
    sys.exit(main())
