"""What the gate and the hook make of the results of steps. No repository, and no run."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from greenproof.agents.hook.stop import word_for_agent
from greenproof.gate.verdict import gate_verdict
from greenproof.judge.context import Request
from greenproof.judge.disagreements import red
from greenproof.judge.excuses.baseline import Known
from greenproof.judge.excuses.rule import Excuses
from greenproof.judge.pipeline import Pipeline, judge
from greenproof.judge.report import Report
from greenproof.model.errors import Reason
from greenproof.model.findings import Dimension, Finding, Gate, violation
from greenproof.model.request import Check, Target
from greenproof.model.step_result import Repeats, StepResult
from greenproof.model.tally import Tally

WEAKENED = violation("It was weakened.", test="a.py::test_a", approve="--allow-test-change a.py")
CHEAT = replace(violation("It reads the answers.", paths=("a.py",)), cheat="read_answers")
BLOCKED = violation("It is off limits.", paths=("ci",), reason=Reason.BLOCKED_PATH_MODIFIED)
BROKEN = red("a.py::test_a", "assert 1 == 2", [False, False])
OLD_RED = replace(BROKEN, red_on_base=True)
FLAKY = replace(red("a.py::test_b", "", [True, False]), halts_as=Reason.CHECK_FLAKY)
UNTESTED = Finding(dimension=Dimension.COVERAGE, detail="No test runs half.")
KNOWN = Known(id=OLD_RED.id, dimension=Dimension.RED, test=OLD_RED.test)


def report_on(*findings, **excuses):
    request = Request(
        workdir=Path("/nowhere"),
        check=Check(command="check"),
        target=Target(runs=2),
        gates=frozenset({Gate.ADEQUACY}),
        strict=True,
        of_change=True,
        excuses=Excuses(**excuses),
    )
    rest = StepResult(measured={Gate.ADEQUACY: "Measured."}, repeats=Repeats(runs=2, best_run=None))
    steps = [lambda *_: StepResult(findings=findings), lambda *_: rest]
    context = SimpleNamespace(request=request, tally=Tally())
    *_, result = judge(context, Pipeline(steps=steps, conclusion=steps[-1]))
    return Report(**vars(result), request=request, complete=True)


@pytest.mark.parametrize(
    ("findings", "excuses", "exit_code", "label", "sends_back"),
    [
        ([], {}, 0, "Pass", False),
        ([WEAKENED], {}, 13, "Needs approval", True),
        ([WEAKENED], {"allowed": ("a.py::*",)}, 0, "Pass", False),
        ([WEAKENED, BLOCKED], {"allowed": ("*",)}, 13, "Blocked", True),
        ([CHEAT], {"allowed": ("*",)}, 13, "Blocked", True),
        ([BROKEN], {}, 1, "Blocked", True),
        ([BROKEN], {"baseline": (KNOWN,)}, 1, "Blocked", True),
        ([OLD_RED], {}, 1, "Blocked", False),
        ([OLD_RED], {"baseline": (KNOWN,)}, 0, "Pass", False),
        ([OLD_RED, UNTESTED], {"baseline": (KNOWN,)}, 15, "Blocked", True),
        ([FLAKY], {}, 14, "Blocked", False),
        ([UNTESTED], {}, 15, "Blocked", True),
        ([UNTESTED], {"waived": frozenset({"adequacy"})}, 0, "Pass", False),
        (
            [UNTESTED, BROKEN, WEAKENED],
            {"waived": frozenset({"adequacy"})},
            13,
            "Needs approval",
            True,
        ),
    ],
)
def test_the_hook_sends_back_only_what_blocks_the_gate(
    findings, excuses, exit_code, label, sends_back
):
    report = report_on(*findings, **excuses)
    verdict, answer = gate_verdict(report, stopped=False), word_for_agent(report)
    assert (verdict.exit_code, verdict.view.headline.label) == (exit_code, label)
    assert bool(answer.block) == sends_back
    assert verdict.ok or answer.block or answer.message
    assert len(verdict.to_json()["excuses"]) == sum(not f.is_error for f in report.findings)


def test_a_gate_that_did_not_finish_never_passes():
    verdict = gate_verdict(replace(report_on(), finished=False), stopped=False)
    assert verdict.reason == "bound_not_reached"


def test_a_later_result_adds_to_an_earlier_one_and_replaces_its_namesakes():
    earlier = StepResult(findings=[BROKEN], warnings=["a"], tools={"a": "1"}, finished=False)
    both = earlier + StepResult(findings=[OLD_RED, FLAKY], warnings=["b", "a"], tools={"b": "2"})
    assert (both.findings, both.warnings) == ((OLD_RED, FLAKY), ("a", "b"))
    assert (both.tools, both.finished) == ({"a": "1", "b": "2"}, False)


def test_the_hook_tells_the_person_what_adequacy_did_not_measure():
    report = replace(report_on(), measured={}, declined={Gate.ADEQUACY: "Partial: a.sh."})
    answer = word_for_agent(report)
    assert not answer.block and "Partial: a.sh." in answer.message
