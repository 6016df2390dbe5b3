"""One field's change as the lines of a diff."""

import difflib
import json
from typing import Any

import yaml

from kubestep.model.plan import FieldChange
from kubestep_tools.cli.screen import Part

_STYLES = {"-": "red", "+": "green", " ": "dim"}
_CONTEXT_LINES = 2
_LONGEST_INLINE = 60
# Matching lines takes quadratic time at worst, and a ConfigMap may hold a megabyte of them.
_MOST_LINES_MATCHED = 5000


def field_lines(change: FieldChange, width: int) -> list[list[Part]]:
    old, new = _lines(change.old), _lines(change.new)
    if old == new and change.old != change.new:
        old, new = [change.old or ""], [change.new or ""]
    if len(old) <= 1 and len(new) <= 1:
        line = _one_line(change.path, old, new)
        if sum(len(part if isinstance(part, str) else part[0]) for part in line) <= width:
            return [line]
    lines: list[list[Part]] = [[f"{change.path}:"]]
    lines += ([(f"  {mark} {text}", _STYLES[mark])] for mark, text in _compared(old, new))
    return lines


def _one_line(path: str, old: list[str], new: list[str]) -> list[Part]:
    before = (old[0], _STYLES["-"]) if old else ("(none)", "dim")
    after = (new[0], _STYLES["+"]) if new else ("(none)", "dim")
    return [f"{path}: ", before, " -> ", after]


def _lines(shown: str | None) -> list[str]:
    if shown is None:
        return []
    try:
        value: Any = json.loads(shown)
    except ValueError:  # It is masked, wholly or in part.
        return [shown]
    if isinstance(value, str) and "\n" in value.rstrip("\n"):
        return value.removesuffix("\n").expandtabs(4).split("\n")
    if isinstance(value, dict | list) and len(shown) > _LONGEST_INLINE:
        text = yaml.dump(value, Dumper=yaml.CSafeDumper, allow_unicode=True, width=2**30)
        return text.removesuffix("\n").split("\n")
    return [shown]


def _compared(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """A masked value reads the same on both sides, and has changed all the same."""
    if old == new or not old or not new:
        return [*(("-", line) for line in old), *(("+", line) for line in new)]
    is_long = len(old) + len(new) > _MOST_LINES_MATCHED
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=is_long)
    lines: list[tuple[str, str]] = []
    shown_up_to = 0
    for hunk in matcher.get_grouped_opcodes(_CONTEXT_LINES):
        if hunk[0][1] > shown_up_to:
            lines.append((" ", "..."))
        for verb, start, shown_up_to, new_start, new_end in hunk:
            lines += [(" " if verb == "equal" else "-", line) for line in old[start:shown_up_to]]
            if verb != "equal":
                lines += [("+", line) for line in new[new_start:new_end]]
    return lines + ([(" ", "...")] if shown_up_to < len(old) else [])
