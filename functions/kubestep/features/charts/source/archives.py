"""Reads a chart's archive within Helm's limits, and packs the files that helm is then given.

helm never opens what a repository sent. It gets an archive made from the files that were checked
here, so no difference between two readers can take a file past the checks.
"""

import gzip
import hashlib
import io
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from kubestep.features.charts.source.folders import Link, followed
from kubestep.model.errors import KubestepError
from kubestep.model.stored import digest_of

Files = dict[str, bytes]
"""By path within the chart's folder."""

MAX_CHART_BYTES = 100 << 20
MAX_FILE_BYTES = 5 << 20
# Helm has no such limit, and empty files weigh nothing against its others.
MAX_FILES = 20_000
# A folder also holds what its .helmignore names, and has to fit on the function's disk.
_MAX_FOLDER_BYTES = 3 * MAX_CHART_BYTES
_MAX_NESTING = 10
TOO_LARGE = f"it passes Helm's limit of {MAX_CHART_BYTES >> 20} MiB for a chart."

CHART_FOLDER = r"(?:charts/[^/]+/)*"
"""Matches the start of a path, up to the folder of the chart or of a subchart."""
_PACKED_SUBCHART = re.compile(rf"{CHART_FOLDER}charts/[^/]+\.tgz")
_IS_TEMPLATE = re.compile(rf"{CHART_FOLDER}templates/").match
_API_VERSION = re.compile(rb"\napiVersion: ([a-z0-9.]+/v[0-9]+)\s")
_IN_A_FOLDER = re.compile(r"[^/]+/Chart\.yaml")


def is_zip(archive: bytes) -> bool:
    """True for a zip file, which holds a chart's folder as it is before `helm package`."""
    return archive.startswith(b"PK")


def files_of(archive: bytes) -> Files:
    """The files of a `.tgz` or zip. A `.tgz`'s packed subcharts are unpacked into folders."""
    try:
        if is_zip(archive):
            return _Unpacker(_MAX_FOLDER_BYTES).unzip(archive)
        return _Unpacker(MAX_CHART_BYTES).unpack(archive, depth=0)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError):
        raise KubestepError(
            "this is not a chart's .tgz or a zip of its folder, or it is damaged."
        ) from None


def packed(files: Files) -> bytes:
    """A `.tgz` that helm takes for the chart. It is not compressed, since it goes nowhere else."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(f"chart/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), compresslevel=0, mtime=0)


def content_digest(files: Files) -> str:
    """A digest that is the same however, and whenever, the files were packed."""
    return digest_of({path: hashlib.sha256(data).hexdigest() for path, data in files.items()})


def has_templates(files: Files, *, in_subcharts: bool = False) -> bool:
    """True if the chart itself, or else one of its subcharts, has a template that may print."""
    folder = r"(?:charts/[^/]+/)+" if in_subcharts else ""
    may_print = re.compile(rf"{folder}templates/(?:.*/)?(?!_|NOTES\.txt$)[^/]+").fullmatch
    return any(may_print(path) and content.strip() for path, content in files.items())


def api_versions_in(files: Files) -> set[str]:
    """Returns the API versions that the templates spell out. Only a render says which count."""
    templates = (content for path, content in files.items() if _IS_TEMPLATE(path))
    return {found.decode() for text in templates for found in _API_VERSION.findall(b"\n" + text)}


def crds_alone(files: Files) -> Files | None:
    """The chart without templates, from which helm can list `crds/`. None if it has no `crds/`."""
    if not any(re.match(rf"{CHART_FOLDER}crds/", path) for path in files):
        return None
    bare = {path: content for path, content in files.items() if not _IS_TEMPLATE(path)}
    return bare | {"Chart.yaml": _for_any_cluster(files["Chart.yaml"])}


def _for_any_cluster(described: bytes) -> bytes:
    """Drops `kubeVersion`, which only the render itself can check against the cluster."""
    # yaml is slow to load, and most steps read no chart.
    import yaml

    fields: Any = yaml.compose(described, yaml.SafeLoader)
    fields.value = [(key, value) for key, value in fields.value if key.value != "kubeVersion"]
    return str(yaml.serialize(fields)).encode()


class _Unpacker:
    """Counts what a chart and its subcharts take up, before any of it is unpacked."""

    def __init__(self, most_bytes: int) -> None:
        self._bytes_left, self._files = most_bytes, 0

    def unzip(self, archive: bytes) -> Files:
        found = _within_the_chart(dict(self._zipped(archive)))
        files: Files = {}
        for path, content in followed(found):
            if found.get(path) is not content:
                self._count(len(content))
            files[path] = content
        return files

    def unpack(self, archive: bytes, depth: int) -> Files:
        if depth > _MAX_NESTING:
            raise KubestepError(f"its subcharts are nested more than {_MAX_NESTING} deep.")
        files: Files = {}
        for path, content in _within_the_chart(dict(self._tarred(archive))).items():
            if _PACKED_SUBCHART.fullmatch(path):
                # helm would take a folder whose name ends in .tgz for an archive.
                folder = f"{path.removesuffix('.tgz')}-tgz"
                inner = self.unpack(content, depth + 1)
                files |= {f"{folder}/{name}": data for name, data in inner.items()}
            else:
                files[path] = content
        return files

    def _tarred(self, archive: bytes) -> Iterator[tuple[str, bytes]]:
        with tarfile.open(fileobj=_Capped(io.BytesIO(archive)), mode="r|") as reader:
            for member in reader:
                self._count(member.size)
                if member.size > MAX_FILE_BYTES:
                    limit = f"Helm's limit of {MAX_FILE_BYTES >> 20} MiB for a file"
                    raise KubestepError(f"{member.name[:200]} passes {limit}.")
                if member.isfile() and (content := reader.extractfile(member)):
                    yield _safe_path(member.name), content.read()

    def _zipped(self, archive: bytes) -> Iterator[tuple[str, bytes]]:
        with zipfile.ZipFile(io.BytesIO(archive)) as reader:
            for member in reader.infolist():
                self._count(member.file_size)
                if not member.filename.endswith(("/", "\\")):
                    yield _safe_path(member.filename), _unzip(reader, member)

    def _count(self, size: int) -> None:
        self._bytes_left, self._files = self._bytes_left - size, self._files + 1
        if self._bytes_left < 0:
            raise KubestepError(TOO_LARGE)
        if self._files > MAX_FILES:
            raise KubestepError(f"it holds more than {MAX_FILES:,} files.")


class _Capped(gzip.GzipFile):
    """Stops at the limit even within a tar's headers, which no file's size accounts for."""

    def __init__(self, compressed: io.BytesIO) -> None:
        super().__init__(fileobj=compressed)

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() > MAX_CHART_BYTES + MAX_FILES * 2048:
            raise KubestepError(TOO_LARGE)
        return super().read(-1 if size is None else size)


def _unzip(reader: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with reader.open(member) as content:
        data = content.read(member.file_size)
    return Link(data) if stat.S_ISLNK(member.external_attr >> 16) else data


def _safe_path(name: str) -> str:
    path = posixpath.normpath(name.replace("\\", "/"))
    if path.startswith("/") or ".." in path.split("/"):
        raise KubestepError(f"{name[:200]!r} lies outside the chart's folder.")
    return path


def _within_the_chart(files: Files) -> Files:
    """An archive holds the chart's folder, or, as a CDK asset does, that folder's contents."""
    # macOS keeps a file's attributes beside it, under these names.
    files = {
        path: content
        for path, content in files.items()
        if not path.startswith("__MACOSX/") and not posixpath.basename(path).startswith("._")
    }
    if "Chart.yaml" in files:
        return files
    folders = [path.removesuffix("Chart.yaml") for path in files if _IN_A_FOLDER.fullmatch(path)]
    if len(folders) != 1:
        raise KubestepError("it must hold one chart, with Chart.yaml in its top folder.")
    (folder,) = folders
    return {p.removeprefix(folder): content for p, content in files.items() if p.startswith(folder)}
