"""Builds documents from libyaml's events.

PyYAML's own composer recurses in C, so deep nesting would crash the process, and it holds a tree of
nodes many times the size of the data. Building from events needs no recursion, and sees a limit
being passed before the memory is spent.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml import (
    AliasEvent,
    CBaseLoader,
    DocumentStartEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceStartEvent,
)

from kubestep.inputs.manifest import scalars
from kubestep.inputs.manifest.document import DEEPEST_OBJECT, ParsedDocument
from kubestep.inputs.manifest.limits import MAX_DEPTH, TOO_DEEP, Budget, Fault

_NO_KEY = object()
_MERGE_KEY = object()
_UNFINISHED = object()

# kubectl cuts a stream at `---` before parsing, so it takes a byte-order mark at the top of each
# part, as left by joining files, and a comment that touches the dashes.
_SEPARATOR = re.compile(r"^\ufeff?---(?=[\s#])(.*\n)\ufeff?", re.MULTILINE)


class _Anchored(NamedTuple):
    """An anchor's value, with the size, count and depth that each alias of it adds."""

    value: Any
    size: int = 0
    values: int = 0
    height: int = 0


class _OpenCollection:
    """A map or list that has not ended yet."""

    __slots__ = ("height", "key", "key_line", "merged", "repeats", "spent", "start", "value")

    def __init__(self, value: Any, start: Any, spent: tuple[int, int]) -> None:
        self.value = value
        self.start = start
        self.spent = spent
        self.height = 0
        self.key: Any = _NO_KEY
        self.key_line = 0
        self.merged: set[str] | None = None
        self.repeats: list[tuple[str, int, bool]] = []


def read_yaml(text: str, budget: Budget) -> Iterator[ParsedDocument]:
    """Yields each YAML document in the text, and charges its keys and values to the budget."""
    if not text.endswith("\n"):
        text += "\n"  # As kubectl does. It shows in a block scalar on the last line.
    if "\ufeff" in text or "---#" in text:
        text = _SEPARATOR.sub(r"--- \1", text)
    data = text.encode()
    parser = CBaseLoader(data)
    try:
        while event := parser.get_event():
            if type(event) is DocumentStartEvent:
                yield _Builder(budget).build(parser)
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, text) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise Fault(f"this is not YAML: {error.reason}.", line) from None


class _Builder:
    """Builds one document from the parser's events."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.document = ParsedDocument(line=0)
        self.anchors: dict[str, _Anchored] = {}
        self.stack: list[_OpenCollection] = []
        # What the aliases so far stand for, in characters.
        self.expanded = 0

    def build(self, parser: CBaseLoader) -> ParsedDocument:
        """Returns the document that starts at the parser's next event."""
        stack, budget, next_event = self.stack, self.budget, parser.get_event
        event: Any = parser.peek_event()
        self.document.line = event.start_mark.line + 1
        try:
            while True:
                event = next_event()
                kind = type(event)
                if kind is ScalarEvent:
                    budget.values -= 1
                    value = self._scalar(event)
                elif kind is MappingStartEvent or kind is SequenceStartEvent:
                    self._open({} if kind is MappingStartEvent else [], event)
                    continue
                else:
                    value = self._alias(event) if kind is AliasEvent else self._close(event)
                if budget.values < 0:
                    budget.spend(0, 0)
                if not stack:
                    self.document.value = value
                    return self.document
                self._place(stack[-1], value, event)
        except Fault as fault:
            raise Fault(str(fault), fault.line or event.start_mark.line + 1) from None

    def _scalar(self, event: Any) -> Any:
        value = event.value
        if event.tag:
            self._note_tag(event)
            value = scalars.read_tagged(value, event.tag)
        elif not event.style:
            value = scalars.read_plain(value)
        if event.anchor:
            self.anchors[event.anchor] = _Anchored(value, len(event.value), 1)
        return value

    def _open(self, value: Any, event: Any) -> None:
        if len(self.stack) >= MAX_DEPTH:
            raise Fault(TOO_DEEP)
        if event.tag:
            self._note_tag(event)
        if event.anchor:
            self.anchors[event.anchor] = _Anchored(_UNFINISHED)
        self.stack.append(_OpenCollection(value, event, (self.expanded, self.budget.values)))
        self.budget.values -= 1

    def _close(self, event: Any) -> Any:
        closed = self.stack.pop()
        start, depth = closed.start, len(self.stack)
        if closed.repeats:
            self.document.note_repeats(closed.repeats, depth)
        if depth <= DEEPEST_OBJECT and closed.value and type(closed.value) is dict:
            self.document.map_lines[id(closed.value)] = start.start_mark.line + 1
        if start.anchor and self.anchors[start.anchor].value is _UNFINISHED:
            expanded, values_left = closed.spent
            size = event.end_mark.index - start.start_mark.index + self.expanded - expanded
            values = values_left - self.budget.values
            self.anchors[start.anchor] = _Anchored(closed.value, size, values, closed.height + 1)
        self._update_parent_height(closed.height + 1)
        return closed.value

    def _alias(self, event: Any) -> Any:
        # The name is not quoted: it may be a password that starts with `*`.
        anchored = self.anchors.get(event.anchor)
        if anchored is None:
            raise Fault("an alias has no anchor in its document. Quote text that starts with `*`.")
        if anchored.value is _UNFINISHED:
            raise Fault("an alias stands inside its own anchor.")
        if len(self.stack) + anchored.height > MAX_DEPTH:
            raise Fault(TOO_DEEP)
        self.budget.spend(anchored.size, anchored.values, " once its aliases are expanded")
        self.expanded += anchored.size
        self.document.has_aliases = True
        self._update_parent_height(anchored.height)
        return anchored.value

    def _update_parent_height(self, height: int) -> None:
        if self.stack and self.stack[-1].height < height:
            self.stack[-1].height = height

    def _place(self, parent: _OpenCollection, value: Any, event: Any) -> None:
        key, container = parent.key, parent.value
        is_list = type(container) is list
        if key is _NO_KEY and not is_list:
            if type(value) is not str:
                value = scalars.as_key(value)
            elif value == "<<" and _is_merge_key(event):
                value = _MERGE_KEY
            elif value in container:
                parent.key_line = event.start_mark.line + 1
            parent.key = value
            return
        if type(value) is float or type(value) is int:
            value = scalars.as_json_number(value)
        parent.key = _NO_KEY
        if is_list:
            container.append(value)
        elif key is _MERGE_KEY:
            _merge(parent, value)
        else:
            if key in container and key not in (parent.merged or ()):
                line = parent.key_line or event.start_mark.line + 1
                parent.repeats.append((key, line, container[key] != value))
            container[key] = value

    def _note_tag(self, event: Any) -> None:
        if not event.tag.startswith(scalars.STANDARD_TAG) and event.tag != "!":
            warning = (
                "a YAML tag is ignored. CloudFormation's !Ref and !Sub do not work inside a "
                "manifest (use Substitutions), and text that starts with `!` needs quotes."
            )
            self.document.warn(event.start_mark.line + 1, warning)


def _is_merge_key(event: Any) -> bool:
    if type(event) is not ScalarEvent:
        return False
    return bool(event.implicit[0]) or event.tag == f"{scalars.STANDARD_TAG}merge"


def _merge(parent: _OpenCollection, value: Any) -> None:
    """Merges `<<` as kubectl does: against YAML's rule, it also replaces keys written above it."""
    parent.merged = parent.merged or set()
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise Fault("`<<` takes a map or a list of maps.")
        parent.value.update(source)
        parent.merged.update(source)


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> Fault:
    """Returns the error as a Fault. libyaml's fixed phrases hold nothing of the manifest."""
    mark, context = error.problem_mark, error.context_mark
    if mark is None:
        return Fault(f"this is not YAML: {error.problem}.")
    if "nesting depth" in str(error.problem):
        return Fault(TOO_DEEP, mark.line + 1)  # libyaml's look-ahead met its own limit first.
    cause = f"this is not YAML: {error.problem} at column {mark.column + 1}"
    if context and context.line != mark.line:
        cause += f", {error.context} from line {context.line + 1}"
    hint = ""
    if text[mark.index : mark.index + 1] == "\t":
        hint = " Indent with spaces, not tabs."
    elif text[max(mark.index - 1, 0) : mark.index + 1] == "${":
        hint = " Inside [ ] or { }, put ${...} in quotes."
    elif "{{" in text[max(mark.index - 2, 0) : mark.index + 2]:
        hint = " Render Helm templates first, and put {{resolve:...}} in quotes."
    # An unexpected end is reported on the line after the last.
    return Fault(f"{cause}.{hint}", min(mark.line + 1, text.count("\n")))
