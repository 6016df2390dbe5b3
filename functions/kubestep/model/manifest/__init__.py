"""Reads manifests as kubectl does, within fixed limits, and never quotes their values."""

from kubestep.model.manifest.limits import MAX_MANIFEST_BYTES
from kubestep.model.manifest.reading import (
    Declared,
    Reading,
    parse_yaml_value,
    read_manifest,
    without_duplicates,
)
from kubestep.model.manifest.sources import Source

__all__ = [
    "MAX_MANIFEST_BYTES",
    "Declared",
    "Reading",
    "Source",
    "parse_yaml_value",
    "read_manifest",
    "without_duplicates",
]
