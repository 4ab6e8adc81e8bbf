"""Rust."""

import os
import re
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import ClassVar

from ast_grep_py import SgNode

from greenproof.model.test_id import TestId
from greenproof.toolchains.base import Declared, Folder, Guess, Slot, Toolchain
from greenproof.toolchains.cargo import DOCTEST, Cargo, builds_kept_inside
from greenproof.toolchains.source import (
    C_OPERATORS,
    Language,
    Marking,
    Source,
    lines_of,
    name_of,
    span_of,
)

_MAKES_A_TEST = r"#\[(\w+::)*(test|rstest|test_case|quickcheck|proptest|bench|\w+_test)[(\]]"
_ONLY_FOR_TESTS = r"#!?\[cfg\((all\(([^()]*,)?)?(doc)?test[,)]"
_OF_TESTS = re.compile(f"{_MAKES_A_TEST}|{_ONLY_FOR_TESTS}")
_LEADING = ("attribute_item", "line_comment", "block_comment")
_DOC = re.compile(r"//[/!](?!/)|/\*[*!]|#!?\[doc *=")
_EXAMPLE = re.compile(r"(```|~~~).*?\1", re.S)
_WHERE_IT_RUNS = re.compile(r"#\[cfg\(.*\b(windows|unix|target_\w+|miri|docsrs|fuzzing)\b")


def _empty_body(function: SgNode, old: str) -> str:
    result, nothing = function.field("return_type"), "Default::default()"
    if result and re.match(r"(\w+::)*Result\b", result.text()):
        nothing = f"Ok({nothing})"
    return f"if true {{ return {nothing if result else ''} }}; "


def _leading(item: SgNode) -> list[SgNode]:
    """Its attributes and comments, in order. Those that start with `//!` are its module's."""
    found, node = [], item.prev()
    while node and node.kind() in _LEADING and node.text()[2:3] != "!":
        found.append(node)
        node = node.prev()
    return found[::-1]


def _attributes(item: SgNode) -> list[str]:
    body = item.field("body") if item.kind() == "mod_item" else None
    inner = (n for n in (body.children() if body else ()) if n.kind() == "inner_attribute_item")
    outer = (node for node in _leading(item) if node.kind() == "attribute_item")
    return ["".join(node.text().split()) for node in (*outer, *inner)]


def _is_test(node: SgNode) -> bool:
    """Or what only tests are compiled with, or an attribute of either."""
    item: SgNode | None = node
    while item and item.kind() in _LEADING:
        item = item.next()
    if not item or not re.search(r"_item$|^macro_|^use_decl|^extern_crate", item.kind()):
        return False
    is_generator = item.kind() == "macro_invocation" and "#[test]" in item.text()
    return is_generator or any(map(_OF_TESTS.match, _attributes(item)))


def _head(item: SgNode) -> str:
    """What tells it from the items beside it."""
    kind, text = item.kind(), item.text()
    head = text if kind == "use_declaration" else name_of(item) or re.split(r"[{(]", text)[0]
    return f"{'test ' * (kind == 'impl_item' and _is_test(item))}{kind} {''.join(head.split())}"


def _doc_slot(key: tuple[str, ...], nodes: list[SgNode], start: int, source: Source) -> Slot:
    docs = [node for node in nodes if _DOC.match(node.text())]
    if not docs:
        return Slot((*key, DOCTEST), (start, start), is_doc=True, separator="\n")
    start, end = span_of(docs[0])[0], span_of(docs[-1])[1]
    text = source.text[start:end].rstrip()
    examples = "\n".join(found[0] for found in _EXAMPLE.finditer(text))
    return Slot((*key, DOCTEST), (start, start + len(text)), examples, is_doc=True)


def _slots(block: SgNode, key: tuple[str, ...], source: Source) -> Iterator[Slot]:
    parts = block.named_children()
    is_file = block.kind() == "source_file"
    start, end = (
        (0, len(source.text)) if is_file else (span_of(block)[0] + 1, span_of(block)[1] - 1)
    )
    # Its own docs may stand among its attributes, so each run of them is a slot.
    for is_doc, run in groupby(parts, lambda node: node.text()[:3] in ("//!", "/*!")):
        if is_doc:
            yield _doc_slot((*key, "inner"), list(run), start, source)
    if not any(node.text()[:3] in ("//!", "/*!") for node in parts):
        yield _doc_slot((*key, "inner"), [], start, source)
    for item in (node for node in parts if node.kind() not in _LEADING):
        own, leading = (*key, _head(item)), _leading(item)
        span = span_of([*leading, item][0])[0], span_of(item)[1]
        if _is_test(item):
            attributes = "".join(_attributes(item))
            yield Slot(own, span, attributes + item.text())
            continue
        yield Slot(own, span)
        yield _doc_slot(own, leading, span[0], source)
        if (body := item.field("body")) and body.kind().endswith("_list"):
            yield from _slots(body, own, source)
    yield Slot((*key, ""), (end, end))


def _test_code(source: Source) -> dict[str, str]:
    """The tests, what else only they use, and the examples, without layout. Each with its name."""
    kinds = ("function_item", "macro_definition", "macro_invocation", "const_item", "static_item")
    found = {
        "".join([*_attributes(item), item.text()]): name_of(item) or ""
        for item in source.find(*kinds, "struct_item", "impl_item")
        if not any(outer.kind() in ("function_item", "impl_item") for outer in item.ancestors())
        and any(map(_is_test, (item, *item.ancestors())))
    }
    docs = "".join(node.text() for node in source.find(*_LEADING) if _DOC.match(node.text()))
    found |= {example[0]: "" for example in _EXAMPLE.finditer(docs)}
    return {
        re.sub(r"\B\s+|\s+\B|,(?=\s*[)\]}])", "", " ".join(text.split())): name
        for text, name in found.items()
    }


def _is_constant(node: SgNode) -> bool:
    """What the compiler evaluates can write no file."""
    if node.kind() == "function_item":
        return bool(re.match(r"(pub\b\S*\s+)?const\b", node.text()))
    return node.kind() in ("const_item", "static_item", "const_block", "array_type")


# It must compile in any edition, and under no_std. An allocator may reach it again from within.
_MARKER = """#[allow(warnings)] {
    extern crate std as s;
    static SEEN: s::sync::atomic::AtomicBool = s::sync::atomic::AtomicBool::new(false);
    if !SEEN.swap(true, s::sync::atomic::Ordering::Relaxed) {
        let log = concat!(env!("GREENPROOF_RUN"), "/reached");
        s::mem::drop(s::fs::OpenOptions::new().create(true).append(true).open(log)
            .map(|mut file| s::io::Write::write_all(&mut file, b"NAME\\n")));
    }
};"""
_RUST = Language(
    grammar="rust",
    functions=("function_item",),
    operations=("binary_expression", "compound_assignment_expr"),
    swaps=C_OPERATORS,
    numbers=("integer_literal", "float_literal"),
    booleans=("boolean_literal",),
    text=("string_content",),
    strings=("string_literal",),
    branches=("if_expression",),
    negation="!({})",
    calls=("call_expression", "macro_invocation"),
    opaque=("attribute_item", "inner_attribute_item", "use_declaration", "array_type"),
    prose=(
        *_LEADING,
        "mod_item",
        "function_item",
        "impl_item",
        "const_item",
        "macro_definition",
        "macro_invocation",
        "use_declaration",
    ),
    rejected=r"could not compile|^error\[E\d+\]",
    line_end=r"\n",
    empty_body=_empty_body,
    keeps_old_body=True,
    is_test=_is_test,
    marking=Marking(
        marker=" ".join(_MARKER.split()),
        blocks=("block",),
        leads=("attribute_item", "inner_attribute_item", "label"),
        bare={"match_arm": "value"},
        refuses=_is_constant,
    ),
)


class Rust(Toolchain):
    languages: ClassVar = {".rs": _RUST}
    framework = Cargo
    test_modules = r"(^|/)(tests/[^/]+|tests?|test_\w+|\w+_tests?)\.rs$"
    settings = r"(^|/)(nextest\.toml|\.cargo/config[.\w]*)$"
    build_files = r"^build\.rs$|(^|/)(benches|examples|fuzz)/.*\.rs$"
    lockfiles = r"(^|/)Cargo\.lock$"
    programs = "cargo|rustc"
    builders = r"^(rustc|clippy-driver|build-script-build) "
    shims = ("cargo",)
    manifests = ("Cargo.toml",)
    runner_traces = (("macro_invocation", r"cfg!\(\s*test\s*\)", "false"),)

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        if project.has("Cargo.toml"):
            yield Guess("cargo test", "it is a Rust crate")

    def ci_set_up(self, project: Folder, check: str) -> Iterator[str]:
        if project.has("Cargo.toml"):
            yield "cargo fetch"

    def build_folders(self, files: Collection[str]) -> dict[str, str]:
        crates = {PurePosixPath(path).parent for path in files if path.endswith("Cargo.toml")}
        outermost = (crate for crate in crates if crates.isdisjoint(crate.parents))
        built = r"debug|release|\w+-\w+-[\w-]+|\.rustc_info\.json|CACHEDIR\.TAG"
        return {str(crate / "target"): built for crate in outermost}

    def builds_kept_inside(self, workdir: Path, root: Path) -> dict[str, str]:
        return builds_kept_inside(workdir, root, os.environ)

    def is_for_elsewhere(self, function: SgNode) -> bool:
        around = (function, *function.ancestors())
        return any(_WHERE_IT_RUNS.match(text) for item in around for text in _attributes(item))

    def may_hold_tests(self, code: bytes) -> bool:
        return bool(re.search(rb"test|```|~~~", code))

    def slots_for_tests(self, source: Source) -> Iterator[Slot]:
        for file in source.find("source_file"):
            yield from _slots(file, (), source)

    def lines_of_test(self, test: TestId, source: Source) -> range | None:
        """With its attributes. Of a doctest, the docs that hold it."""
        name = TestId(test.without_parameters).name
        if name.endswith(DOCTEST):
            owner = (re.findall(r"\w+", name.removesuffix(DOCTEST)) or ["inner"])[-1]
            docs = (slot for slot in self.slots_for_tests(source) if slot.is_doc and slot.tests)
            own = next((slot for slot in docs if slot.key[-2].split()[-1] == owner), None)
            first, last = (source.text.count("\n", 0, at) + 1 for at in own.span) if own else (1, 0)
            return range(first, last + 1) or None
        # Its name also has the modules that are files.
        matching = [
            f for f in source.outermost if f"::{name}".endswith(f"::{f.name}".replace(".", "::"))
        ]
        if not (function := max(matching, key=lambda f: len(f.name), default=None)):
            return None
        node = source.node_of(function)
        return range(lines_of([*_leading(node), node][0])[0], function.lines.stop)

    def declared_tests(self, code: bytes) -> list[Declared]:
        """Also what only lacks the attribute. A condition may leave one out on purpose."""
        source, found = Source(code, _RUST), []
        for node in () if re.search(r"#!\[cfg", source.text) else source.function_nodes:
            name, own = name_of(node) or "", _attributes(node)
            around = [text for outer in node.ancestors() for text in _attributes(outer)]
            is_forgotten = (
                around == ["#[cfg(test)]"]
                and not own
                and re.match(r"fn \w+\(\)\s*\{(?s:.*)\bassert", node.text())
                and len(re.findall(rf"\b{re.escape(name)}\b", source.text)) == 1
            )
            if is_forgotten or (own == ["#[test]"] and {*around} <= {"#[cfg(test)]", "#[test]"}):
                scopes = filter(None, map(name_of, (*reversed(node.ancestors()), node)))
                found.append(Declared("::".join(scopes), lines_of(node)[0], node.text()))
        return found

    def keeps_the_tests(self, old: bytes, new: bytes) -> bool:
        was, now = (_test_code(Source(code, _RUST)) for code in (old, new))
        # A new helper could stand in for what an old test calls.
        used, added = set(re.findall(r"\w+", "\n".join(was))), now.keys() - was.keys()
        helpers = (now[text] for text in added if not re.search(_MAKES_A_TEST, text))
        return was.keys() <= now.keys() and used.isdisjoint(helpers)
