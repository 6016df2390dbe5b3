"""Decides what the bundle takes from each package.

Most of what is installed is never loaded: 400 AWS services' models, and the generated classes of
`kubernetes`. tests/bundle fails if anything that stays imports something that is left out.
"""

import ast
import gzip
import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from zipfile import ZipFile

# `kubernetes` needs these for kubeconfig files, exec and asyncio. Only its transport is used.
UNUSED_PACKAGES = {
    *("aiohappyeyeballs", "aiohttp", "aiohttp_retry", "aiosignal", "frozenlist", "multidict"),
    *("propcache", "yarl", "durationpy", "websocket_client"),
    *("charset_normalizer", "oauthlib", "requests", "requests_oauthlib"),
    "tzdata",  # dateutil's named time zones. AWS gives every time in UTC.
}
# The first pattern that matches a file says whether it stays. If none does, it stays.
_STAYS = {
    "*.dist-info/RECORD": False,  # It would list what is left out.
    "*.dist-info/*": True,
    "*.data/*": False,  # Commands
    "*.pyi": False,
    "*/tests/*": False,
    "*/benchmarks/*": False,
    "aws_lambda_powertools/event_handler/*": False,
    "aws_lambda_powertools/utilities/__init__.py": True,
    "aws_lambda_powertools/utilities/jmespath_utils/*": True,
    "aws_lambda_powertools/utilities/typing/*": True,
    "aws_lambda_powertools/utilities/*": False,
    "aws_xray_sdk/ext/aiohttp/*": False,
    "boto3/data/*": False,  # For resources. The functions make only clients.
    "boto3/examples/*": False,
    "botocore/data/*/examples-1.json": False,
    "kubernetes/client/api/*": False,
    "kubernetes/client/apis/*": False,
    "kubernetes/client/models/*": False,
    "kubernetes/client/*": True,
    "kubernetes/utils/*retry*.py": True,
    "kubernetes/utils/keepalive.py": True,
    "kubernetes/*": False,
    "pydantic/v1/*": False,
}
# As published, these import, or name, all the rest of `kubernetes`.
EMPTIED = (
    "kubernetes/__init__.py",
    "kubernetes/client/__init__.py",
    "kubernetes/client/models/__init__.py",
    "kubernetes/utils/__init__.py",
)
_NOTICE = b"# Emptied by kubestep's bundler, which keeps only this package's transport.\n"
# The X-Ray SDK makes a client as it is imported, anywhere but on Lambda.
_LIBRARIES_SERVICES = {"xray"}
_MODELS = "botocore/data/"


def services_of(aws_module: Path) -> set[str]:
    """Returns the services that `Service` lists in kubestep/aws.py, and those of the libraries."""
    for statement in ast.parse(aws_module.read_bytes()).body:
        match statement:
            case ast.Assign([ast.Name("Service")], ast.Subscript(slice=names)):
                return set(ast.literal_eval(names)) | _LIBRARIES_SERVICES
    raise LookupError(f"{aws_module} has no line `Service = Literal[...]`.")


def trimmed(wheel: ZipFile, services: set[str]) -> Iterator[tuple[str, bytes]]:
    """Yields the name and content of each file that the bundle takes from this wheel."""
    if Path(str(wheel.filename)).name.partition("-")[0].lower() in UNUSED_PACKAGES:
        return
    for name in sorted(wheel.namelist()):
        if name in EMPTIED:
            yield name, _NOTICE
        elif name == f"{_MODELS}endpoints.json":
            yield name, _endpoints(wheel, services)
        elif not _stays(name, services):
            continue
        elif fnmatchcase(name, f"{_MODELS}*.json.gz"):
            yield name.removesuffix(".gz"), _compact(_model(wheel.read(name)))
        else:
            yield name, wheel.read(name)


def _stays(name: str, services: set[str]) -> bool:
    if name.endswith("/") or _service_of(name) not in (None, *services):
        return False
    return next((stays for pattern, stays in _STAYS.items() if fnmatchcase(name, pattern)), True)


def _service_of(name: str) -> str | None:
    """Returns the service that a file of botocore's describes, or None for any other file."""
    return name.split("/")[2] if fnmatchcase(name, f"{_MODELS}*/*") else None


def _model(zipped: bytes) -> Any:
    """Returns a service's model without its prose, which is most of what a client has to parse."""

    def without_prose(node: dict[str, Any]) -> dict[str, Any]:
        # botocore insists on some of these keys. A member of that name is an object, and stays.
        if isinstance(node.get("documentation"), str):
            node["documentation"] = ""
        return node

    return json.loads(gzip.decompress(zipped), object_hook=without_prose)


def _endpoints(wheel: ZipFile, services: set[str]) -> bytes:
    """Returns the table of endpoints for these services alone, in every partition and region."""
    prefixes = {
        _model(wheel.read(name))["metadata"]["endpointPrefix"]
        for name in wheel.namelist()
        if _service_of(name) in services and name.endswith("/service-2.json.gz")
    }
    table = json.loads(wheel.read(f"{_MODELS}endpoints.json"))
    for partition in table["partitions"]:
        listed = partition["services"]
        partition["services"] = {name: listed[name] for name in listed if name in prefixes}
    return _compact(table)


def _compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
