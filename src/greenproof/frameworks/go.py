"""`go test`, whose events `guest/go.sh` keeps."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import ClassVar

from greenproof.frameworks.base import MAX_FAILURE_TEXT, MAX_SELECTION, Site, Traits
from greenproof.rules.conditions import Conditions
from greenproof.rules.moments import without_now
from greenproof.rules.observation import Outcome, Results
from greenproof.rules.obstacles import NO_TESTS
from greenproof.rules.secrets import masked

_OUTCOMES = {"pass": Outcome.PASSED, "fail": Outcome.FAILED, "skip": Outcome.SKIPPED}
# Before Go 1.24, this line is no event.
_NOT_BUILT = re.compile(rb"FAIL\t(\S+) \[(build|setup) failed\]")
_BANNER = re.compile(r"\s*(=== |--- )")


class Go:
    traits: ClassVar = {
        "go": Traits(
            title="go test",
            summary=r"(^|: )(ok  |FAIL)\t\S+\t[\d.]+s",
            to_reach="call `go` by its name and not its path, "
            "and pass on PATH and the GREENPROOF_ variables",
            shuffles=True,
            ids_name_files=False,
        )
    }

    def before_run(self, site: Site) -> None:
        for path in _logs(site):
            path.unlink()

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        tops = {test.partition("::")[2].partition("/")[0] for test in conditions.order or ()}
        names = "|".join(sorted(filter(str.isidentifier, tops)))
        asked = {
            "GREENPROOF_GO_RUN": 0 < len(names) < MAX_SELECTION and f"^({names})$",
            "GREENPROOF_GO_SHUFFLE": conditions.shuffle,
            "GREENPROOF_GO_COVER": cover,
        }
        return {name: str(value or "") for name, value in asked.items()}

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        results = Results(source="go")
        for path in _logs(site):
            _read(path, results)
        for test, said in results.failures.items():
            results.failures[test] = said.replace(f"{site.seen_workdir}/", "")
        if not results.tests and exit_code == 0 and _logs(site):
            results.obstacle = NO_TESTS
        return results if results.tests or results.obstacle else None


def _logs(site: Site) -> list[Path]:
    return sorted(site.run_folder.glob("go-*.results"))


def _read(path: Path, results: Results) -> None:
    said: dict[str, str] = defaultdict(str)
    red_packages = set()
    with path.open("rb") as lines:
        for line in lines:
            if found := _NOT_BUILT.match(line):
                results.tests[found[1].decode(errors="replace")] = Outcome.ERROR
            if not (line.startswith(b'{"') and line.endswith(b"}\n")):
                continue
            event = json.loads(line)
            action, package = event["Action"], event.get("Package", "")
            test = (
                f"{package}::{masked(without_now(event['Test']))}" if "Test" in event else package
            )
            if action.endswith("output") and not _BANNER.match(event["Output"]):
                # A panic ends its package's run, and the tests after it never start.
                results.cut_short |= event["Output"].startswith("panic: ")
                about = event.get("ImportPath", test).partition(" ")[0]
                said[about] = (said[about] + event["Output"].lstrip(" "))[:MAX_FAILURE_TEXT]
            elif action == "run":
                results.tests.setdefault(test, Outcome.UNFINISHED)
            elif action in _OUTCOMES and test != package:
                # Under -count, the worst of a test's runs stands.
                if results.tests.get(test) is not Outcome.FAILED:
                    results.tests[test] = _OUTCOMES[action]
                results.seconds[test] = event.get("Elapsed", 0)
                red_packages.update([package] * (action == "fail"))
            elif action == "pass":
                # Before Go 1.20, output without a last line end swallows a test's own event.
                silent = (t for t, how in results.tests.items() if how is Outcome.UNFINISHED)
                own = [test for test in silent if test.startswith(f"{package}::")]
                results.tests |= dict.fromkeys(own, Outcome.PASSED)
            elif action == "fail" and package not in red_packages:
                results.tests[package] = Outcome.ERROR
    results.failures |= {
        test: said[test].strip() for test, how in results.tests.items() if how.is_red
    }
