"""What the YAML and JSON readers both produce."""

from dataclasses import dataclass, field
from typing import Any

from kubestep.model.manifest.limits import MAX_WARNINGS, Fault

# An object is a document, an entry of an array, or one of a List's `items`.
DEEPEST_OBJECT = 2


@dataclass
class Document:
    """One parsed value. Aliases still share structure in it."""

    line: int
    value: Any = None
    map_lines: dict[int, int] = field(default_factory=dict)
    """The first line of each map that may be an object, by the map's `id`."""
    warnings: list[tuple[int, str]] = field(default_factory=list)

    def line_of(self, value: object, otherwise: int) -> int:
        return self.map_lines.get(id(value), otherwise)

    def warn(self, line: int, text: str) -> None:
        if len(self.warnings) <= MAX_WARNINGS:
            self.warnings.append((line, text))

    def note_repeats(self, repeats: list[tuple[str, int, bool]], depth: int) -> None:
        """Judge one map's repeated keys, each given with its line and whether its value differs."""
        if depth <= DEEPEST_OBJECT and {"kind", "metadata"} <= {key for key, _, _ in repeats}:
            # kubectl would keep the second object alone, and the first would then be pruned.
            raise Fault(
                "a second object starts inside the first. Is a `---` or `-` missing?", repeats[0][1]
            )
        for _, line, differs in repeats:
            if differs:
                self.warn(line, "a key is repeated, and its last value is used.")
