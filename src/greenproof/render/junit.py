"""A result as JUnit XML, for CI systems that show those."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from greenproof.render.sheet import Sheet
from greenproof.rules.wording import safe

_KINDS = {"fail": "failure", "broke": "failure", "pass": None, "held": None}


def junit_xml(sheet: Sheet) -> bytes:
    """One case for the verdict, and one for each gate, dimension and problem."""
    suite = Element("testsuite", name=f"greenproof {sheet.command}")

    def add(group: str, name: str, kind: str | None, message: str, more: str = "") -> Element:
        case = SubElement(suite, "testcase", classname=f"greenproof.{group}", name=safe(name))
        said = (
            SubElement(case, kind, message=safe(message))
            if kind
            else SubElement(case, "system-out")
        )
        said.text = "\n".join(map(safe, f"{message}\n{more}".strip().split("\n")))
        return case

    add(
        "verdict",
        sheet.command,
        "failure" if sheet.failed else None,
        sheet.verdict,
        "\n".join(sheet.warnings),
    )
    for group, rows in (("gates", sheet.gates), ("dimensions", sheet.dimensions)):
        for row in rows:
            kind = _KINDS.get(row.status, "skipped")
            # A waived fault has broken its dimension, and must not turn the build red.
            add(
                group,
                row.name,
                "skipped" if kind and not sheet.failed else kind,
                f"{row.status}: {row.detail}",
            )
    for problem in sheet.problems:
        more = "\n".join(filter(None, (problem.failure, problem.cure, problem.command)))
        kind = "failure" if problem.is_error else "skipped"
        case = add(
            problem.kind, problem.test or problem.path or "the check", kind, problem.detail, more
        )
        if place := sheet.place(problem):
            case.attrib |= {"file": safe(place[0]), "line": str(place[1])}
    counts = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
