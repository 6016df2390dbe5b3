"""The bucket: one changing `head` per release, and files that are written for good.

`docs/development/store.md` describes the layout, which every later release must be able to read.
"""

import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from secrets import token_hex
from typing import Any, NamedTuple, TypeVar

from botocore.exceptions import ClientError

from kubestep import aws, settings
from kubestep.aws import code_of, explained
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.stored import Document
from kubestep.store.head import Head, Revision
from kubestep.store.journal import Place
from kubestep.store.names import Release
from kubestep.store.record import Record

D = TypeVar("D", bound=Document)
T = TypeVar("T")

_LOST_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
STAMP_KEY = "keys/stamps.json"
_EXPIRING = {"Tagging": "kubestep=plan"}
_RACES_BEFORE_PAUSING = 8
_DELETES_PER_REQUEST = 1000
# A call to S3 is nearly all waiting, so those that do not depend on each other overlap.
_beside = ThreadPoolExecutor(6)


class _Key(Document):
    value: str


class _File(NamedTuple):
    body: bytes
    etag: str


class RunKeys:
    """Where one run keeps its files."""

    def __init__(self, run: str) -> None:
        self.folder = f"runs/{run}/"
        self.request = f"{self.folder}request.json"
        self.sent = f"{self.folder}sent.json"
        self.outcome = f"{self.folder}outcome.json"
        self.answered = f"{self.folder}answered.json"
        self.work = f"{self.folder}work/"
        self.logs = f"{self.work}logs/"
        self.spec = f"{self.work}spec.json"
        self.rotated = f"{self.work}rotated.json.gz"
        self.target = f"{self.work}target.json.gz"
        # It is mostly the chart's archive, which is compressed already.
        self.render_request = f"{self.work}render-request.json"
        self.render = f"{self.work}render.json.gz"
        self.chart = f"{self.work}chart.json.gz"
        self.uploaded_sources = f"manifests/.cli/{run}-sources.json"

    def decisions(self, plan: int, part: int) -> str:
        """Returns the key of one part of a plan's decisions."""
        return f"{self.work}{plan}/decisions-{part}.json.gz"

    def all_decisions(self, plan: int, parts: int) -> list[str]:
        """Returns the keys of a plan's decisions, which Diff has stored in so many parts."""
        return [self.decisions(plan, part) for part in range(parts)]

    def intent(self, plan: int) -> str:
        """Returns the key of a plan's intent."""
        return f"{self.work}{plan}/intent.json.gz"

    def schedule(self, plan: int) -> str:
        """Returns the key of a plan's schedule."""
        return f"{self.work}{plan}/schedule.json.gz"

    def memo(self, plan: int, name: str) -> str:
        """Returns the key of a driver's note."""
        return f"{self.work}{plan}/memo-{name}.json"

    def hooks(self, leg: str, event: str) -> str:
        """Returns the key of the note on how far an event's hooks have come."""
        return f"{self.work}hooks-{leg}-{event}.json"

    def report(self, number: int) -> str:
        """Returns the key of one invocation's report."""
        return f"{self.work}report-{number}.json.gz"

    def interim_report(self, number: int, part: int) -> str:
        """Returns the key of an early part of a report."""
        return f"{self.work}report-{number}-part-{part}.json.gz"


def release_folder(release: Release) -> str:
    """Returns the folder of a release's head and revisions."""
    return f"releases/{release.cluster}/{release.name}/"


def head_key(release: Release) -> str:
    """Returns the key of a release's head."""
    return f"{release_folder(release)}head.json"


def drift_key(release: Release) -> str:
    """Returns the key of the record of a release's last drift check."""
    return f"{release_folder(release)}drift.json.gz"


def chart_key(release: Release, run: str) -> str:
    """Returns the key of the chart and render that a run commits. Later revisions may share it."""
    return f"{release_folder(release)}revisions/chart-{run}.json.gz"


def sources_key(release: Release, run: str) -> str:
    """Returns the key of the sources that a run commits. Later revisions may share it."""
    return f"{release_folder(release)}revisions/sources-{run}.json.gz"


def revision_key(release: Release, number: int, run: str) -> str:
    """Returns the key of a revision's file, as one run writes it."""
    # Two runs may prepare the same number. The head says whose became the revision.
    return f"{release_folder(release)}revisions/{number}-{run}.json.gz"


class Store:
    """Reads and writes documents in the bucket."""

    def __init__(self, s3: Any, bucket: str) -> None:
        self._s3, self.bucket = s3, bucket
        self._coming: dict[str, Future[_File | None]] = {}
        self._last_head: tuple[Release, _File | None] | None = None

    def prefetch(self, *keys: str | None) -> None:
        """Starts to download files that are about to be read. Each serves one read.

        A head that is fetched so is as old as this call, which a lease has to allow for.
        """
        for key in filter(None, keys):
            self._coming[key] = _beside.submit(self._download, key)

    def find(self, key: str, kind: type[D], place: Place | None = None) -> D | None:
        """Returns the document, or None. `place` is for a record that may be of format 1."""
        file = self._fetched(key)
        return _decode(f"s3://{self.bucket}/{key}", file.body, kind, place) if file else None

    def read(self, key: str, kind: type[D], place: Place | None = None) -> D:
        """Returns the document, or raises if it is missing."""
        if (document := self.find(key, kind, place)) is None:
            raise KubestepError(f"s3://{self.bucket}/{key} is missing from the store.")
        return document

    def write(self, key: str, document: Document) -> None:
        """Writes the document, over any that is there."""
        self._coming.pop(key, None)
        with explained("S3"):
            self._s3.put_object(Bucket=self.bucket, Key=key, Body=_encode(key, document))

    def write_all(self, documents: Mapping[str, Document]) -> None:
        """Writes the documents by key, side by side. After an error, any of them may be there."""
        together(*(partial(self.write, key, each) for key, each in documents.items()))

    def copy(self, source: str, key: str) -> None:
        """Writes the file at `source` as it is, over any at `key`."""
        with explained("S3"):
            origin = {"Bucket": self.bucket, "Key": source}
            self._s3.copy_object(Bucket=self.bucket, Key=key, CopySource=origin)

    def write_once(self, key: str, document: D, *, expires: bool = False) -> D:
        """Writes the document unless one is there, and returns the one that is.

        The bucket's lifecycle rule deletes one that `expires`.
        """
        if self._put_if(key, document, IfNoneMatch="*", **(_EXPIRING if expires else {})):
            return document
        if (first := self.find(key, type(document))) is None:
            raise TransientError("S3 is busy with another write to the same file.")
        return first

    @cached_property
    def stamp_key(self) -> str:
        """The provider's secret key for the stamps on pod templates, made on first use."""
        key = self.find(STAMP_KEY, _Key) or self.write_once(STAMP_KEY, _Key(value=token_hex(32)))
        return key.value

    def head(self, release: Release) -> Head:
        """Returns a release's head, which is empty for a release that is new."""
        file = self._fetched(head_key(release))
        self._last_head = release, file
        return self._head_in(release, file)

    def heads(self, releases: Iterable[Release]) -> list[Head]:
        """Returns the heads of these releases, which are read side by side."""
        return list(_beside.map(self.head, releases))

    def addon_versions(self, revision: Revision) -> dict[str, str]:
        """Returns a revision's add-ons. An earlier kubestep kept them only in its file."""
        if revision.addons is None:
            return self.read(revision.key, Record).addon_versions()
        return revision.addons

    def change_head(self, release: Release, change: Callable[[Head], T]) -> tuple[Head, T]:
        """Compares and swaps. `change` edits the head in place, and may be called again."""
        if (key := head_key(release)) in self._coming:
            self._last_head = release, self._fetched(key)
        last, self._last_head = self._last_head, None

        def swap(file: _File | None, *, is_fresh: bool) -> tuple[Head, T] | None:
            before = self._head_in(release, file)
            head = before.model_copy(deep=True)
            result = change(head)
            condition = {"IfMatch": file.etag} if file else {"IfNoneMatch": "*"}
            is_done = is_fresh if head == before else self._put_if(key, head, **condition)
            return (head, result) if is_done else None

        # The head that was read last spares a read. Only a swap proves that it was still current.
        with suppress(KubestepError):
            if last and last[0] == release and (done := swap(last[1], is_fresh=False)):
                return done
        for _ in range(_RACES_BEFORE_PAUSING):
            if done := swap(self._download(key), is_fresh=True):
                return done
        raise TransientError("Other runs keep changing this release's record.")

    def releases(self, prefix: str = "", after: Release | None = None) -> Iterator[Release]:
        """Yields every release whose `cluster/stack/logical id` starts with `prefix`, in order."""
        for key in self.keys(f"releases/{prefix}", head_key(after) if after else ""):
            if key.endswith("/head.json"):
                _, cluster, stack, logical_id, _ = key.split("/")
                yield Release(cluster, f"{stack}/{logical_id}")

    def keys(self, prefix: str, after: str = "") -> Iterator[str]:
        """Yields the keys that start with `prefix`, and come `after` that key."""
        start = {"StartAfter": after} if after else {}
        with explained("S3"):
            pages = self._s3.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=prefix, **start):
                yield from (item["Key"] for item in page.get("Contents", []))

    def delete(self, keys: Iterable[str]) -> None:
        """Deletes these files."""
        remaining = iter(keys)
        while batch := [{"Key": key} for key in islice(remaining, _DELETES_PER_REQUEST)]:
            with explained("S3"):
                self._s3.delete_objects(
                    Bucket=self.bucket, Delete={"Objects": batch, "Quiet": True}
                )

    def _head_in(self, release: Release, file: _File | None) -> Head:
        if file is None:
            return Head(cluster=release.cluster, release=release.name)
        return _decode(f"s3://{self.bucket}/{head_key(release)}", file.body, Head, None)

    def _fetched(self, key: str) -> _File | None:
        coming = self._coming.pop(key, None)
        return coming.result() if coming else self._download(key)

    def _download(self, key: str) -> _File | None:
        with explained("S3"):
            try:
                reply = self._s3.get_object(Bucket=self.bucket, Key=key)
            except ClientError as error:
                if code_of(error) == "NoSuchKey":
                    return None
                raise
            return _File(reply["Body"].read(), reply["ETag"])

    def _put_if(self, key: str, document: Document, **condition: str) -> bool:
        self._coming.pop(key, None)
        with explained("S3"):
            try:
                body = _encode(key, document)
                self._s3.put_object(Bucket=self.bucket, Key=key, Body=body, **condition)
            except ClientError as error:
                if code_of(error) in _LOST_RACE:
                    return False
                raise
        return True


def together(first: Callable[[], T], *others: Callable[[], T]) -> list[T]:
    """Makes the calls side by side, and returns their results or raises once all have ended."""
    futures = [_beside.submit(call) for call in others]
    try:
        result = first()
    finally:
        wait(futures)
    return [result, *(future.result() for future in futures)]


def open_store() -> Store:
    """Returns the provider's own store."""
    return Store(aws.client("s3"), settings.bucket())


def _encode(key: str, document: Document) -> bytes:
    # pydantic's own JSON stops short of the nesting that a manifest may have.
    body = json.dumps(document, default=vars, separators=(",", ":"), check_circular=False).encode()
    return gzip.compress(body, compresslevel=1) if key.endswith(".gz") else body


def _decode(address: str, body: bytes, kind: type[D], place: Place | None) -> D:
    newest = kind.model_fields["format"].default
    try:
        data = json.loads(gzip.decompress(body) if address.endswith(".gz") else body)
        if data["format"] > newest:
            raise KubestepError(
                f"{address} has format {data['format']}, from a newer kubestep. This one reads "
                f"up to format {newest}: upgrade it."
            )
        return kind.model_validate(data, context=place)
    except (ValueError, OSError, EOFError, KeyError, TypeError, zlib.error):
        raise KubestepError(
            f"{address} is damaged. The bucket is versioned: restore an earlier version of it."
        ) from None
