"""Reads the manual's page on the command line."""

import re

from kubestep_tools.app import app_root

PAGE = (app_root() / "docs/cli.md").read_text()


def documented_keys(subject):
    cell = re.search(rf"^\| {subject} \| (.*) \|$", PAGE.partition("| Keys |")[2], re.MULTILINE)
    return set(re.findall(r"`(\w+)`", cell[1]))
