"""What every stored document has in common."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class Stored(BaseModel):
    """Those made for each object take `default_factory`, since a plain default is deep-copied."""

    # Validation errors would otherwise quote their input, which may be a Secret.
    model_config = ConfigDict(hide_input_in_errors=True, defer_build=True)


class Document(Stored):
    """A whole file in the store."""

    format: int = FORMAT


def digest_of(value: Any) -> str:
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]
