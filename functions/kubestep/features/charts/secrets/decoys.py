"""Renders a chart with decoys in place of the secrets of its values.

A decoy owes nothing to the secret, so neither does whatever helm makes of it. That goes for errors
too: helm quotes values in more ways than any list could name, so its own words about the real ones
are never shown.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import filterfalse
from typing import Any, NamedTuple

from kubestep.features.charts.helm import HelmStoppedError
from kubestep.features.charts.render.command import Access, bundled_crds, render
from kubestep.features.charts.render.printed import objects_in
from kubestep.features.charts.render.renders import Contents, Options, Render, contents_of
from kubestep.features.charts.secrets.masks import Masker, counterparts, public_words
from kubestep.features.charts.secrets.public_words import PublicWords
from kubestep.features.charts.source.archives import Files
from kubestep.features.charts.source.schemas import without_outside_schemas, without_schemas
from kubestep.features.charts.source.values import Values
from kubestep.inputs.manifest import Declared
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.secrets.redaction import Redactor
from kubestep.model.secrets.references import SecretReference, replace_in_values
from kubestep.store.chart import DeployedChart
from kubestep.store.record import Entry

_WITH_DECOYS = "(Decoys stood in for the secrets of Values.)"
_TEMPLATE = re.compile(r"""(?P<path>[^\s("]+/templates/[^\s:,)"]+)(?::\d+){0,2}""")
_SCHEMA_REFUSAL = "values don't meet the specifications of the schema"
_SCHEMA_FAULT = re.compile(r"(?= - at '[^']*': )")
_POINTER = re.compile(r" - at '([^']*)': ")


class Rendered(NamedTuple):
    """All that helm says of a chart."""

    release: dict[str, Any]
    """In Helm's JSON."""
    crds: str
    warnings: list[str]


@dataclass(frozen=True)
class DiscreetRenderer:
    """Renders and reads one chart, and quotes no secret. `values` have their references."""

    chart: DeployedChart
    files: Files
    values: Values
    options: Options
    access: Access

    @cached_property
    def public(self) -> PublicWords:
        """The words of the chart and of its plain values."""
        return public_words(self.chart, self.files, self.values, self.options)

    def render(self, resolved: Values, earlier: int) -> Rendered:
        """Renders the revision after `earlier` with the real secrets."""
        files, warnings = without_outside_schemas(self.files)
        with self._errors_retold(earlier), ThreadPoolExecutor(1) as beside:
            crds = beside.submit(self._crds, files, resolved)
            return Rendered(self._release(files, resolved, earlier), crds.result(), warnings)

    def templates_again(self, first: Render, resolved: Values) -> Contents:
        """Returns the contents with the templates rendered anew, and `crds/` as they were."""
        earlier = first.revision - 1
        with self._errors_retold(earlier, first.crds):
            return self._contents(self.files, resolved, earlier, first.crds)

    def contents_of(self, real: Render) -> Contents:
        """Reads a render that has the real secrets."""
        with self._errors_retold(real.revision - 1, real.crds):
            return contents_of(real, self.chart, self.options, self._read_crds)

    def read(
        self, real: Render, secrets: list[str], former: Iterable[str] = ()
    ) -> tuple[Contents, list[Entry], set[str]]:
        """Returns its contents, a masked entry for each object and hook, and every secret text.

        `lookup` can bring back one of the `former` texts, whatever the values are now.
        """
        contents, earlier = self.contents_of(real), real.revision - 1
        if not secrets:
            return contents, [Entry(object=each.obj) for each in _printed(contents)], set()
        try:
            decoys = _printed(self._with_decoys(without_schemas(self.files), earlier, real.crds))
        except KubestepError:
            decoys = []
        masker, printed, entries = Masker(self.public, secrets), _printed(contents), []
        for (obj, _), decoy in zip(printed, counterparts(printed, decoys), strict=True):
            masker.check_name(obj, decoy)
            entries.append(masker.masked(Entry(object=obj), decoy))
        everything = json.dumps([each.obj for each in printed])
        found = (text for text in former if json.dumps(text)[1:-1] in everything)
        return contents, entries, masker.secrets.union(filterfalse(self.public.make_up, found))

    @contextmanager
    def _errors_retold(self, earlier: int, crds: str = "") -> Iterator[None]:
        try:
            yield
        except (KubestepError, TransientError) as error:
            if isinstance(error, HelmStoppedError) or not self.chart.has_secrets:
                raise
            message = self._retold(str(error), earlier, crds)
            if isinstance(error, TransientError):
                raise TransientError(message, error.patience) from None
            raise KubestepError(message) from None

    def _retold(self, real: str, earlier: int, crds: str) -> str:
        """Decoys are checked against the schema only if that is what the secrets failed."""
        is_refusal = _SCHEMA_REFUSAL in real
        try:
            files = self.files if is_refusal else without_schemas(self.files)
            self._with_decoys(files, earlier, crds)
            decoyed = ""
        except (KubestepError, TransientError) as error:
            decoyed = str(error)
        subject = f"Chart {self.chart.name} {self.chart.version}"
        if is_refusal:
            faults = self._faults(real, decoyed)
            return f"{subject}: its schema refuses the values:{faults} {_WITH_DECOYS}"
        if decoyed and _opening(decoyed) == _opening(real):
            return f"{decoyed} {_WITH_DECOYS}"
        return (
            f"{subject}: rendering fails{self._place(real)} because of a secret in Values. The "
            "cause is not shown, since it may quote the secret. Look for a value that the template "
            "checks, or does not quote."
        )

    def _faults(self, real: str, decoyed: str) -> str:
        pointers = dict.fromkeys(filter(self.public.make_up, _POINTER.findall(real)))
        faults = _SCHEMA_FAULT.split(decoyed)
        return "".join(
            "".join(fault for fault in faults if fault.startswith(f" - at '{pointer}': "))
            or f" - at '{pointer}': a secret does not fit"
            for pointer in pointers
        )

    def _place(self, message: str) -> str:
        match = _TEMPLATE.search(message)
        return f" at {match[0]}" if match and self.public.make_up(match["path"]) else ""

    def _with_decoys(self, files: Files, earlier: int, crds: str) -> Contents:
        decoys: dict[SecretReference, str] = {}

        def decoy(reference: SecretReference) -> str:
            # Long enough and mixed enough for most charts' rules, and valid base64.
            return decoys.setdefault(reference, f"Decoy{len(decoys)}".ljust(32, "x"))

        values = replace_in_values(self.values, "Values", decoy)
        return self._contents(files, values, earlier, crds, hidden=decoys.values())

    def _contents(
        self, files: Files, values: Values, earlier: int, crds: str, hidden: Iterable[str] = ()
    ) -> Contents:
        """`crds/` holds no templates, so the first render's will do."""
        files, warnings = without_outside_schemas(files)
        again = Render.of(self._release(files, values, earlier, hidden), crds, warnings)
        return contents_of(again, self.chart, self.options, self._read_crds)

    def _release(
        self, files: Files, values: Values, earlier: int, hidden: Iterable[str] = ()
    ) -> dict[str, Any]:
        scrub = Redactor([*hidden, self.access.token]).scrub
        return render(self.chart, files, values, earlier, self.access, scrub)

    def _crds(self, files: Files, values: Values) -> str:
        """Also reads them, while helm is still busy with the templates."""
        crds = bundled_crds(self.chart, files, values, self.access.version, Redactor([]).scrub)
        if not self.options.skip_crds:
            # `contents_of` meets the same error, and reports it.
            with suppress(KubestepError):
                self._read_crds(crds)
        return crds

    @cached_property
    def _read_crds(self) -> Callable[[str], list[Declared]]:
        return cache(objects_in)


def _opening(message: str) -> str:
    """Returns the words up to the template's place, which say who found what kind of fault."""
    return message[: match.end()] if (match := _TEMPLATE.search(message)) else ""


def _printed(contents: Contents) -> list[Declared]:
    return [*contents.objects, *(Declared(hook.object, "") for hook in contents.hooks)]
