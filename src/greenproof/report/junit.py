"""A result as JUnit XML, for CI systems that show those."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from greenproof.model.text import safe
from greenproof.model.verdict import ReportView, Verdict
from greenproof.report.places import cure_of, path_of, place_of

_KINDS = {"fail": "failure", "broke": "failure", "pass": None, "held": None}


def junit_xml(verdict: Verdict, view: ReportView) -> bytes:
    """One case for the verdict, and one for each gate, dimension and finding."""
    suite = Element("testsuite", name=f"greenproof {view.command}")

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
        view.command,
        "failure" if view.failed else None,
        str(view.headline),
        "\n".join((*view.notes, *verdict.warnings)),
    )
    for group, rows in (("gates", view.gates), ("dimensions", view.dimensions)):
        for row in rows:
            kind = _KINDS.get(row.status, "skipped")
            # A waived fault has broken its dimension, and must not turn the build red.
            add(
                group,
                row.name,
                "skipped" if kind and not view.failed else kind,
                f"{row.status}: {row.detail}",
            )
    for finding in verdict.findings:
        more = "\n".join(filter(None, (finding.failure, cure_of(finding), finding.reproduce)))
        kind = "failure" if finding.is_error else "skipped"
        case = add(
            finding.kind,
            finding.test or path_of(finding) or "the check",
            kind,
            finding.detail,
            more,
        )
        if place := place_of(finding, view.workdir):
            case.attrib |= {"file": safe(place[0]), "line": str(place[1])}
    counts = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
