"""Reads the manifests that `-f` names, by the same rules as the provider.

ReadObjects them here names a mistake by the user's own file and line. It also keeps the values of
substitutions out of the execution's input, which Step Functions stores and shows.
"""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from kubestep.aws import explained
from kubestep.inputs.manifest import MAX_MANIFEST_BYTES, ReadObjects, Source, read_manifest
from kubestep.inputs.manifest.limits import Budget
from kubestep.inputs.manifest.sources import read_documents
from kubestep.inputs.properties.resources import S3Uri, parse_properties
from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep.model.errors import KubestepError
from kubestep_tools.cli.flags import check_utf8
from kubestep_tools.cli.inputs.folders import list_folder
from kubestep_tools.cli.output.results import show_warning
from kubestep_tools.cli.output.screen import messages
from kubestep_tools.cli.remote.provider import Provider

_TEMPLATE = re.compile(rb'^Resources:|\A\s*\{.*?"Resources":\s*\{', re.MULTILINE | re.DOTALL)


def sources_in(provider: Provider, names: Sequence[str], *, recursive: bool) -> list[Source]:
    """Returns the content of the named files, folders, S3 objects and standard input."""
    sources: list[Source] = []
    room = MAX_MANIFEST_BYTES
    for name in dict.fromkeys(names):
        try:
            for source in _sources(provider, name, recursive, names):
                sources.append(source)
                if (room := room - source.size) < 0:
                    return sources  # The reader refuses these, and names the limit.
        except OSError as error:
            raise KubestepError(
                f"Cannot read {error.filename or name}: {error.strerror}."
            ) from None
    return sources


def download(provider: Provider, uri: S3Uri) -> Source:
    """Returns the content of an S3 object, read with the user's own credentials."""
    s3, version = provider.client("s3"), {"VersionId": uri.version_id} if uri.version_id else {}
    with explained(f"{uri}: S3"):
        reply = s3.get_object(Bucket=uri.bucket, Key=uri.key, **version)
        with reply["Body"] as body:
            return _read(str(uri), body)


def standard_input() -> IO[bytes]:
    """Returns standard input as bytes, after a hint if it is the keyboard."""
    if sys.stdin.isatty():
        messages().line("ReadObjects from the keyboard. End with Ctrl-D.")
    return sys.stdin.buffer


def read(
    sources: Sequence[Source], substitutions: Mapping[str, str], used: Collection[str] = ()
) -> ReadObjects:
    """Returns the objects in the sources. A template or values given by mistake get a hint."""
    try:
        return read_manifest(sources, substitutions, used)
    except KubestepError as error:
        for name, content in sources:
            is_at_fault = str(error).startswith(f"{name},")
            if is_at_fault and isinstance(content, bytes) and _TEMPLATE.search(content):
                error.add_note("For a CloudFormation template, use `kubestep plan --template`.")
            elif is_at_fault and "values" in Path(name).name.lower():
                error.add_note(
                    "A chart's values go after --values. Unlike helm's, -f is for manifests."
                )
        raise


def placeholders_in(sources: Sequence[Source], names: Collection[str]) -> set[str]:
    """Returns those of the names that the sources use as `${Name}` or `${Name:json}`."""
    documents = (it.value for source in sources for it in read_documents(source.content, Budget()))
    text = repr(list(documents)) if names else ""
    return {name for name in names if f"${{{name}}}" in text or f"${{{name}:json}}" in text}


def _sources(
    provider: Provider, name: str, recursive: bool, names: Sequence[str]
) -> Iterator[Source]:
    if name == "-":
        yield _read("standard input", standard_input())
    elif name.startswith("s3://"):
        check_utf8("The s3:// address after -f", name)
        parsed = parse_properties(MANIFEST_TYPE, {"ClusterName": "any", "ManifestS3Uri": name})
        yield download(provider, parsed.manifest_s3_uris[0])
    elif re.match(r"https?://", name):
        raise KubestepError(
            "-f takes no web address. Pipe it in: curl -fsSL URL | kubestep ... -f -"
        )
    elif not name:
        raise KubestepError("-f is empty. Give a file, a folder, or - for standard input.")
    else:
        named = Path(name)
        for path in _files_in(named, recursive, names) if named.is_dir() else [named]:
            with path.open("rb") as file:
                yield _read(str(path), file)


def _files_in(folder: Path, recursive: bool, names: Sequence[str]) -> list[Path]:
    files, left_out = list_folder(folder, recursive=recursive)
    given = {Path(name).absolute() for name in names}
    by_reason: dict[str, list[str]] = {}
    for path, reason in left_out.items():
        if path.absolute() not in given:
            by_reason.setdefault(reason, []).append(str(path))
    for reason, paths in by_reason.items():
        show_warning(messages(), f"Not read, since {reason}: {', '.join(paths)}.")
    if not files:
        advice = "" if recursive else " To read its subfolders, add -R."
        raise KubestepError(f"{folder} holds no .yaml, .yml or .json file.{advice}")
    return files


def _read(name: str, file: IO[bytes]) -> Source:
    return Source(name, file.read(MAX_MANIFEST_BYTES + 1))
