"""The functions whose behaviour a change may alter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from greenproof.measure.changed_code import ChangedSource
from greenproof.proof.behaviour.nearby import Hints
from greenproof.toolchains.literals import literals
from greenproof.toolchains.source import Function, Source, lines_of

_MOST_USERS = 10
# The name that a statement gives a value to, or calls a method of.
_SUBJECT = re.compile(r"(?:(?:export|const|let|var|static)\s+)*([\w.]+)")


@dataclass(frozen=True, eq=False)
class Target:
    source: ChangedSource
    name: str

    @cached_property
    def old(self) -> Function | None:
        return _named(self.source.old, self.name)

    @cached_property
    def new(self) -> Function | None:
        return _named(self.source.new, self.name)

    @property
    def is_edited(self) -> bool:
        """Otherwise only a value that it uses has changed, or what its name stands for."""
        return bool(self.new and self.new.code != (self.old and self.old.code))

    @property
    def line(self) -> int:
        return self.new.lines[0] if self.new else min(self.source.lines, default=1)

    @cached_property
    def lines_used(self) -> set[int]:
        return _lines_that_it_uses(self.source.new, self.new)

    @cached_property
    def hints(self) -> Hints:
        source = self.source
        old = literals(source.old, _lines_that_it_uses(source.old, self.old))
        new = literals(source.new, self.lines_used & source.lines)
        return Hints(*([*dict.fromkeys(one.value for one in each)][:20] for each in (old, new)))

    def undone(self) -> bytes:
        """Its file, with nothing else undone if the function itself was edited."""
        old, new = self.source.old, self.source.new
        if not (self.is_edited and self.old and self.new):
            return old.edited(())
        return new.edited([(*self.new.span, old.exactly(*self.old.span))])


def targets_in(source: ChangedSource) -> list[Target]:
    edited = [function.name for function in source.new.functions_unlike(source.old)]
    values, rebound = set[str](), list[str]()
    for lines, text in _statements(source.new):
        if not source.lines.isdisjoint(lines) and (subject := _SUBJECT.match(text)):
            is_import = subject[1] in ("from", "import")
            rebound += _names_imported(text) if is_import else [subject[1]]
            values.update(() if is_import else subject[1].split("."))
    users = (f.name for f in source.new.outermost if not values.isdisjoint(_words(f)))
    # A name may now stand for a wrapper, or for another module's function.
    known = {f.name for f in source.old.outermost} | _imported(source.old)
    wrapped = (name for name in rebound if not known.isdisjoint((name, name.partition(".")[0])))
    others = [name for name in dict.fromkeys((*users, *wrapped)) if name not in edited]
    names = dict.fromkeys((*edited, *others[:_MOST_USERS]))
    return [Target(source, name) for name in names if name]


def _named(source: Source, name: str) -> Function | None:
    """The last, since those before it may only declare its types."""
    return next((f for f in reversed(source.outermost) if f.name == name), None)


def _words(function: Function) -> set[str]:
    return set(re.findall(r"\w+", " ".join(function.code)))


def _statements(source: Source) -> Iterator[tuple[range, str]]:
    """Those that are outside any function, and define none."""
    kinds = ("expression_statement", "import_from_statement", "lexical_declaration")
    inside = {line for function in source.outermost for line in function.lines}
    for node in source.find(*kinds, "variable_declaration"):
        if inside.isdisjoint(lines_of(node)):
            yield lines_of(node), node.text()


def _names_imported(statement: str) -> list[str]:
    return re.findall(r"(\w+)\s*(?:[,)]|$)", statement.partition(" import")[2])


def _imported(source: Source) -> set[str]:
    texts = (text for _, text in _statements(source) if text.startswith("from "))
    return {name for text in texts for name in _names_imported(text)}


def _lines_that_it_uses(source: Source, function: Function | None) -> set[int]:
    """Its own, and those of the constants that it names."""
    if not function:
        return set()
    words, found = _words(function), set(function.lines)
    for lines, text in _statements(source):
        if (subject := _SUBJECT.match(text)) and subject[1] in words:
            found.update(lines)
    return found
