"""Line coverage from a report that the check writes: LCOV, Cobertura XML or a Go profile."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from greenproof.model.errors import GreenproofError, Reason

MAX_BYTES = 256 << 20
_MAX_BLOCK_LINES = 100_000
_LCOV_LINE = re.compile(r"DA: *(\d+), *(-?[\d.e+]+)")
_GO_BLOCK = re.compile(r"(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)")

# The names that the report may mean for a file, a line, and whether it ran.
Hit = tuple[tuple[str, ...], int, bool]


def read_coverage_report(
    report: Path, wanted: Collection[str], files: Collection[str], folder: str, home: str = "."
) -> dict[str, dict[int, bool]]:
    """Whether each executable line ran, for those of `wanted` that the report has.

    `files` are all of the tree's, and `folder` is the workdir within it. `home` is the report's
    own folder, from the workdir.
    """
    if report.stat().st_size > MAX_BYTES:
        raise _bad(report, f"is larger than {MAX_BYTES >> 20} MiB")
    lines: dict[str, dict[int, bool]] = {}
    resolved: dict[tuple[str, ...], str | None] = {}
    try:
        for names, line, ran in _hits(report):
            if names not in resolved:
                paths = {path for name in names for path in _meanings(name, files, folder, home)}
                # Where two files could be meant, the report says nothing of either.
                resolved[names] = paths.pop() if len(paths) == 1 else None
            if (path := resolved[names]) and path in wanted:
                known = lines.setdefault(path, {})
                known[line] = ran or known.get(line, False)
    except (ParseError, DefusedXmlException, ValueError, KeyError) as error:
        raise _bad(report, f"cannot be read ({error})") from None
    if not resolved:
        raise _bad(report, "holds no line coverage")
    return lines


def _bad(report: Path, why: str) -> GreenproofError:
    return GreenproofError(
        Reason.EXECUTION_FAILURE,
        f"The coverage report {report.name} {why}.",
        "Point --coverage-file at LCOV, Cobertura XML or a Go profile.",
    )


def _hits(report: Path) -> Iterator[Hit]:
    with report.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = filter(None, map(str.strip, file))
        first = next(lines, "")
        if first.startswith("mode:"):
            yield from _go(lines)
        elif re.match(r"[A-Z]+:|#", first):
            yield from _lcov(chain([first], lines))
        elif first:
            yield from _cobertura(report)


def _lcov(lines: Iterable[str]) -> Iterator[Hit]:
    name = ""
    for line in lines:
        if line.startswith("SF:"):
            name = line[3:].strip()
        elif line.startswith("DA:"):
            if not (found := _LCOV_LINE.match(line)):
                raise ValueError(f"`{line[:40]}` is no LCOV record")
            yield (name,), int(found[1]), float(found[2]) > 0


def _go(lines: Iterable[str]) -> Iterator[Hit]:
    for line in lines:
        found = _GO_BLOCK.fullmatch(line)
        if not found or int(found[3]) - int(found[2]) > _MAX_BLOCK_LINES:
            if line.startswith("mode:"):
                continue
            raise ValueError(f"`{line[:40]}` is no block of a Go profile")
        if int(found[4]):
            for number in range(int(found[2]), int(found[3]) + 1):
                yield (found[1],), number, int(found[5]) > 0


def _cobertura(report: Path) -> Iterator[Hit]:
    sources = []
    for _, element in iterparse(report):
        if element.tag == "source":
            sources.append((element.text or "").strip())
        elif element.tag == "class":
            file = element.attrib["filename"]
            names = tuple(posixpath.join(source, file) for source in sources or [""])
            for line in element.iter("line"):
                yield names, int(line.attrib["number"]), int(line.attrib["hits"]) > 0
            element.clear()


def _meanings(name: str, files: Collection[str], folder: str, home: str) -> list[str]:
    """The files of the tree that a name in a report may stand for."""
    name = posixpath.normpath(name.replace("\\", "/"))
    # A package's own report names files from the package's folder.
    for package in (Path(home), *Path(home).parents):
        if (path := posixpath.normpath(posixpath.join(folder, package, name))) in files:
            return [path]
    # Others put a workspace's path or a module's name in front. The longest ending decides.
    parts = name.split("/")
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        for path in (posixpath.normpath(f"{folder}/{ending}"), ending):
            if path in files:
                return [path]
    inside = "" if folder == "." else f"{folder}/"
    return [path for path in files if path.endswith(f"/{name}") and path.startswith(inside)]
