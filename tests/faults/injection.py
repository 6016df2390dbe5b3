"""Names each write of a run in a way that survives parallel requests, and breaks a chosen one."""

import re
import threading
from collections import Counter
from typing import NamedTuple

from kubestep_tools.sandbox.faults import Fault

# boto3 and the cluster's client each try three times, so only this many reach kubestep's own code.
_PAST_THE_CLIENTS_RETRIES = 3


class Write(NamedTuple):
    leg: str
    step: str
    service: str
    target: str
    occurrence: int

    def __str__(self):
        return f"{self.leg} {self.step} {self.service} {self.target} #{self.occurrence}"


class Breakage(NamedTuple):
    name: str
    fault: Fault
    times: int | None = 1
    """None lasts: it hits every later write to the same service too."""
    shows_as: str = "(injected fault)"

    @property
    def lasts(self):
        return self.times is None


PASSING = [
    Breakage("kill before", Fault.kill_before()),
    Breakage("kill after", Fault.kill_after()),
    Breakage("lost reply", Fault.lose_reply()),
    Breakage("429", Fault.status(429)),
    Breakage("503", Fault.status(503), _PAST_THE_CLIENTS_RETRIES),
]
REFUSED = Breakage("403 for good", Fault.status(403), None)
# These two end only when the run's time or its retries do, so they are slow.
UNAVAILABLE = Breakage("503 for good", Fault.status(503), None)
DYING = Breakage("kill for good", Fault.kill_after(), None, "Runtime.ExitError")


class Injector:
    """An `intercept` callback for one trial. With no `write`, it only lists them."""

    def __init__(self, token, write=None, breakage=None):
        self.writes, self.hits = [], 0
        self._token, self._chosen, self._breakage = token, write, breakage
        self._leg, self._seen, self._lock = "forward", Counter(), threading.Lock()

    def __call__(self, call):
        if not call.is_write or not (self._token in call.path or self._token.encode() in call.body):
            return None
        with self._lock:
            if call.function == "Restore":
                self._leg = "back"
            place = (self._leg, call.function, call.service, self._target(call))
            self._seen[place] += 1
            write = Write(*place, self._seen[place])
            self.writes.append(write)
            if not self._is_hit(write):
                return None
            self.hits += 1
            return self._breakage.fault

    def _is_hit(self, write):
        if not self.hits:
            return write == self._chosen
        if self._breakage.lasts:
            return write.service == self._chosen.service
        return self.hits < self._breakage.times and write[:-1] == self._chosen[:-1]

    def _target(self, call):
        name = call.path.rpartition("/")[2]
        if call.service == "kubernetes":
            return f"{call.method} {name.removesuffix(f'-{self._token}')}"
        if call.operation == "PutObject":
            return "revision" if "/revisions/" in call.path else re.split(r"[-.]", name)[0]
        return call.operation
