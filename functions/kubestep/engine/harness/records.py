"""The stored records that one invocation works from, each read at most once.

They can hold thousands of objects, so nothing is read until some object turns out to need it.
"""

import threading

from kubestep.engine.harness.lease import Lease
from kubestep.engine.harness.run import Run
from kubestep.model.objects.identity import Identity
from kubestep.store.bucket import Store
from kubestep.store.head import Head
from kubestep.store.history import History
from kubestep.store.journal import Place
from kubestep.store.kept_secrets import KeptSecrets
from kubestep.store.record import Entry, Record, Target


class Records:
    """Reads revisions and intents for all of a step's threads."""

    def __init__(self, store: Store, run: Run, lease: Lease) -> None:
        self._store, self._run, self._lease = store, run, lease
        self._mutex = threading.RLock()
        self._records: dict[str, Target] = {}
        self._indexes: dict[str | None, dict[Identity, Entry]] = {}
        self._staying: dict[Identity, Entry] | None = None
        self._history: History | None = None

    @property
    def head(self) -> Head:
        """The release's head, as of the last look at the lock."""
        return self._lease.head

    @property
    def target(self) -> Target:
        """What the leg is to reach."""
        return self.read(self._run.leg.target)

    @property
    def base(self) -> Record:
        """The revision that was current when the run began."""
        return self.read(self._run.base_key)

    @property
    def unfinished(self) -> Record:
        """The intent that nothing has committed or undone: from Order on, the run's own."""
        return self.read(self.head.unfinished.key if self.head.unfinished else None)

    def intended(self) -> dict[Identity, Entry]:
        """Returns the entries of the current plan's intent, with those that are leaving."""
        return self.entries(self._run.intent_key)

    def staying(self) -> dict[Identity, Entry]:
        """Returns the entries of the intent that the target declares."""
        with self._mutex:
            if self._staying is None:
                self._staying = {i: e for i, e in self.intended().items() if not e.leaving}
            return self._staying

    def history(self) -> History:
        """Returns what the release's own records say about its objects."""
        with self._mutex:
            if self._history is None:
                leg, revisions = self._run.leg, self.head.revisions
                since = (
                    [] if leg.back_to is None else [r for r in revisions if r.number >= leg.back_to]
                )
                records = {revision.number: self.read(revision.key) for revision in since}
                self._history = History(
                    self.base, self.unfinished, records, leg.back_to, leg.last_undone
                )
            return self._history

    def read(self, key: str | None, place: Place | None = None) -> Target:
        """Returns the record with this key. None stands for an empty one.

        `place` is for another release's revision, if its journal matters.
        """
        with self._mutex:
            if key is not None and key not in self._records:
                numbers = {revision.key: revision.number for revision in self.head.revisions}
                place = place or Place(numbers.get(key, self._run.spec.number), key not in numbers)
                self._records[key] = self._store.read(key, Target, place)
            return Target() if key is None else self._records[key]

    def entries(self, key: str | None) -> dict[Identity, Entry]:
        """Returns a record's entries by identity."""
        with self._mutex:
            if key not in self._indexes:
                self._indexes[key] = self.read(key).by_identity()
            return self._indexes[key]

    def at_hand(self) -> dict[str, Target]:
        """Returns the request's target, the base, and every other record that has been read."""
        with self._mutex:
            _ = self.read(self._run.spec.legs["forward"].target), self.base
            return dict(self._records)

    def secrets_of(self, key: str) -> KeptSecrets:
        """Returns what a revision says of its secrets, or nothing if it has just been swept."""
        return self._store.find(key, KeptSecrets) or KeptSecrets()
