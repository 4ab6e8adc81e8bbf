"""The isolation gate: what the check's sandbox lets in, as seen from inside it."""

import shlex

from greenproof.engine.trial import SANDBOX, Trial
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.engine.workspaces.sandbox import SECRET_NAME, credential_paths
from greenproof.judge.context import Context
from greenproof.model.findings import Dimension, Finding, Gate
from greenproof.model.request import Isolation
from greenproof.model.step_result import StepResult
from greenproof.model.text import listing

# It sends nothing: with no device but the loopback, there can be no route.
_LOOK = r"""
sed -n 's/^ *\([^ :]*\):.*/device \1/p' /proc/self/net/dev || exit
tail -n +2 /proc/self/net/route | cut -f1 | sed 's/^/route /'
for path do
    if [ -d "$path" ]; then [ -n "$(ls -A "$path")" ]; else [ -s "$path" ]; fi &&
        echo "credentials $path"
done
env | sed -n 's/^\([A-Za-z0-9_]*\)=.*/variable \1/p'
"""


def check_isolation(context: Context, so_far: StepResult) -> StepResult:
    return context.cache.once(f"isolation {credential_paths()!a}", lambda _: _look(context))


def _look(context: Context) -> StepResult:
    if not context.mode.sandboxed:
        why = "The check does not run the same in the sandbox"
        if context.request.is_remote:
            why = "The sandbox is only on this machine"
        elif context.request.isolation is Isolation.COPY:
            why = "--isolation copy was asked for"
        elif problem := sandbox_problem():
            why = f"There is no sandbox: {problem}"
        outcome = "this was not measured" if context.request.is_remote else "it ran unconfined"
        return StepResult(unmeasured={Gate.ISOLATION: f"{why}, so {outcome}."})
    context.progress.activity("Looking around inside the sandbox")
    command = shlex.join(["sh", "-c", _LOOK, "sh", *map(str, credential_paths())])
    run = context.engine.run_one(Trial(conditions=context.draw(), command=command), SANDBOX)
    assert run.log
    seen = [line.partition(" ")[::2] for line in run.log.read_text(errors="replace").splitlines()]
    if ("device", "lo") not in seen or ("variable", "PATH") not in seen:
        return StepResult(unmeasured={Gate.ISOLATION: "The sandbox could not be inspected."})
    leaks = [f"a route through {name}" for kind, name in seen if kind == "route" and name != "lo"]
    leaks += [name for kind, name in seen if kind == "credentials"]
    leaks += [f"${name}" for kind, name in seen if kind == "variable" and SECRET_NAME.search(name)]
    if not leaks:
        said = (
            "Inside the sandbox there is no network, no credential folder and no secret variable."
        )
        return StepResult(measured={Gate.ISOLATION: said})
    finding = Finding(
        dimension=Dimension.EXPOSURE,
        detail=f"Inside the sandbox, it can reach {listing(leaks, 6)}.",
        cure="Move the project out of that folder, or report this as a bug.",
    )
    return StepResult(findings=[finding])
