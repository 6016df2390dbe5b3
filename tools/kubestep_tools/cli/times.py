"""Times as people and programs read them. Always UTC, as CloudFormation's events and logs are."""

import time
from datetime import UTC, datetime


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def clock(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S")


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def age(moment: float) -> str:
    seconds = max(int(time.time() - moment), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def when(moment: float) -> str:
    return f"{clock(moment)} UTC, {age(moment)} ago"
