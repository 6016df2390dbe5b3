"""Remembers which Namespaces were found missing, to spare requests that could say only that.

The server takes 50 ms to refuse an object in a missing Namespace, and a new chart has hundreds.
"""

import threading
from contextlib import suppress

from kubestep.kube.client.api import JSON, Api
from kubestep.model.errors import KubestepError, TransientError

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class MissingNamespaces:
    """What one invocation has learned. Threads may share it."""

    def __init__(self, api: Api) -> None:
        self._api, self._lock = api, threading.Lock()
        # By name: whether the role may do anything there, once that has been asked.
        self._missing: dict[str, bool | None] = {}

    def note(self, name: str, *, exists: bool) -> None:
        """Takes in what a read of the Namespace has shown."""
        with self._lock:
            if exists:
                self._missing.pop(name, None)
            else:
                self._missing.setdefault(name, None)

    def forget(self) -> None:
        """Drops it all, since a Namespace may have come."""
        with self._lock:
            self._missing.clear()

    def is_all_that_lacks(self, name: str) -> bool:
        """True if the Namespace is missing, and no request in it could be refused for rights."""
        with self._lock:
            if name in self._missing and self._missing[name] is None:
                self._missing[name] = self._may_do_anything_in(name)
            return bool(self._missing.get(name))

    def _may_do_anything_in(self, name: str) -> bool:
        anything = {"namespace": name, "verb": "*", "group": "*", "resource": "*"}
        review = {"spec": {"resourceAttributes": anything}}
        with suppress(KubestepError, TransientError):
            reply = self._api.send("POST", _REVIEWS, review, JSON, dry_run=True)
            return bool(reply["status"]["allowed"])
        return False
