"""Defines the document that the YAML and JSON readers both produce.

Parsed values are plain dicts and lists, so the document carries the line numbers and warnings that
messages need.
"""

from dataclasses import dataclass, field
from typing import Any

from kubestep.inputs.manifest.limits import MAX_WARNINGS

# An object is a document, an entry of an array, or one of a List's `items`.
DEEPEST_OBJECT = 2


@dataclass
class ParsedDocument:
    """One parsed top-level value. Aliases still share structure in it."""

    line: int
    value: Any = None
    map_lines: dict[int, int] = field(default_factory=dict)
    """The first line of each map that may be an object, by the map's `id`."""
    warnings: list[tuple[int, str]] = field(default_factory=list)
    run_together_at: int = 0
    """The line at which a second object seems to start inside the first."""
    has_aliases: bool = False

    def line_of(self, value: object, otherwise: int) -> int:
        """Returns the line on which a map starts, or `otherwise` if that was not recorded."""
        return self.map_lines.get(id(value), otherwise)

    def warn(self, line: int, text: str) -> None:
        """Adds a warning, unless there are already more than will be shown."""
        if len(self.warnings) <= MAX_WARNINGS:
            self.warnings.append((line, text))

    def note_repeats(self, repeats: list[tuple[str, int, bool]], depth: int) -> None:
        """Warns of a map's repeated keys, and notes if they show two objects run together.

        Each key is given with its line and whether its value differs.
        """
        if depth <= DEEPEST_OBJECT and {"kind", "metadata"} <= {key for key, _, _ in repeats}:
            self.run_together_at = self.run_together_at or repeats[0][1]
        for _, line, differs in repeats:
            if differs:
                self.warn(line, "a key is repeated, and its last value is used.")
