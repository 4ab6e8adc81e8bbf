"""An engine that starts no process, for testing the judge and its policies quickly.

The repository, snapshots, evidence and records are real. Each file `tests/NAME` is a test: a
Python expression that passes when true, and skips when None. It can use `has(path)`, `read(path)`,
the run's `seed`, and `call`, which counts all runs from 1.
A file `lint` fails the check, and no test.
"""

import greenproof
from greenproof.model.observation import Coverage, Observation, Outcome, Results

COIN = "seed % 2 == 0"


class Scripted:
    def __init__(self, project):
        self.trials = []
        self.api = greenproof.Project(project.root, check="scripted", isolation="copy", jobs=1)

    def gate(self, **options):
        return self.api.gate(**{"runs": 3, "k": 2, "runner_b": "copy"} | options)

    def observe(self, engine, trial):
        self.trials.append(trial)
        files = _files(engine.template.folder)
        if trial.overlay:
            files = {path: text for path, text in files.items() if path not in trial.overlay.paths}
            files |= _files(trial.overlay.folder)
        names = {
            "has": files.__contains__,
            "read": files.get,
            "seed": trial.conditions.seed,
            "call": len(self.trials),
        }
        outcomes = {True: Outcome.PASSED, False: Outcome.FAILED, None: Outcome.SKIPPED}
        tests = {
            f"{path}::test": outcomes[eval(text, names)]
            for path, text in sorted(files.items())
            if path.startswith("tests/")
        }
        failures = {test: "It is false." for test, how in tests.items() if how is Outcome.FAILED}
        return Observation(
            conditions=trial.conditions,
            exit_code=int(bool(failures.keys() - set(trial.forgiven)) or "lint" in files),
            seconds=0.01,
            results=Results(source="scripted", tests=tests, failures=failures),
            coverage=Coverage(python=None, reported=None) if trial.cover else None,
        )


def _files(folder):
    return {
        str(path.relative_to(folder)): path.read_text()
        for path in folder.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }
