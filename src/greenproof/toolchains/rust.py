"""Rust. Only the exit code of its tests is read."""

import re
from collections.abc import Iterator
from typing import ClassVar

from ast_grep_py import SgNode

from greenproof.toolchains.base import Folder, Guess, Toolchain
from greenproof.toolchains.source import C_OPERATORS, Language, Marking


def _empty_body(function: SgNode, old: str) -> str:
    result, nothing = function.field("return_type"), "Default::default()"
    if result and re.match(r"(\w+::)*Result\b", result.text()):
        nothing = f"Ok({nothing})"
    return f"if true {{ return {nothing if result else ''} }}; "


def _is_test(node: SgNode) -> bool:
    if node.kind() in ("mod_item", "function_item") and (before := node.prev()):
        return bool(re.fullmatch(r"#\[(cfg\(test\)|(\w+::)?test)\]", before.text()))
    return node.kind() == "attribute_item" and "test" in node.text()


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
    prose=("line_comment", "block_comment", "mod_item", "function_item", "attribute_item"),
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
    test_modules = r"(^|/)tests\.rs$"
    settings = r"(^|/)(nextest\.toml|\.cargo/config[.\w]*)$"
    build_files = r"^build\.rs$"
    lockfiles = r"(^|/)Cargo\.lock$"
    programs = "cargo|rustc"

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        if project.has("Cargo.toml"):
            yield Guess("cargo test", "it is a Rust crate")
