"""The answer to "is it ready?"."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    """`failed` means that waiting will not help. The reason of a `ready` verdict is a warning."""

    state: Literal["ready", "waiting", "failed"]
    reason: str = ""


def ready(warning: str = "") -> Verdict:
    return Verdict("ready", warning)


def waiting(reason: str) -> Verdict:
    return Verdict("waiting", reason)


def failed(reason: str) -> Verdict:
    return Verdict("failed", reason)
