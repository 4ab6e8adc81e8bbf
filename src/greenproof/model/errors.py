"""Why a command stops, and the exit code of each reason."""

from enum import StrEnum
from typing import Any


class Reason(StrEnum):
    SUCCESS_CONDITION_MET = "success_condition_met"
    CHECK_FAILED = "check_failed"
    USAGE_ERROR = "usage_error"
    NO_ACTIONABLE_TASKS = "no_actionable_tasks"
    MAX_ITERATIONS_REACHED = "max_iterations_reached"
    BLOCKED_PATH_MODIFIED = "blocked_path_modified"
    METRIC_INTEGRITY_VIOLATION = "metric_integrity_violation"
    OBJECTIVE_UNVERIFIED = "objective_unverified"
    CREDENTIAL_SCOPE_INVALID = "credential_scope_invalid"
    CHECK_FLAKY = "check_flaky"
    CHECK_NOT_DETERMINISTIC = "check_not_deterministic"
    CHECK_HAS_SIDE_EFFECTS = "check_has_side_effects"
    CHECK_NOT_HERMETIC = "check_not_hermetic"
    HERMETICITY_VIOLATION = "hermeticity_violation"
    BOUND_NOT_REACHED = "bound_not_reached"
    CHECK_INADEQUATE = "check_inadequate"
    VERDICT_STALE = "verdict_stale"
    NO_PROGRESS_DETECTED = "no_progress_detected"
    OSCILLATION_DETECTED = "oscillation_detected"
    SAME_TEST_REGRESSED = "same_test_regressed"
    BUDGET_EXCEEDED = "budget_exceeded"
    WORKSPACE_INVALID = "workspace_invalid"
    ISOLATION_UNSATISFIABLE = "isolation_unsatisfiable"
    BUNDLE_INCOMPLETE = "bundle_incomplete"
    EXECUTION_FAILURE = "execution_failure"
    INTERNAL_ERROR = "internal_error"
    INTERRUPTED = "interrupted"


_EXIT_CODES = {
    Reason.SUCCESS_CONDITION_MET: 0,
    Reason.CHECK_FAILED: 1,
    Reason.USAGE_ERROR: 2,
    Reason.NO_ACTIONABLE_TASKS: 11,
    Reason.MAX_ITERATIONS_REACHED: 12,
    Reason.BLOCKED_PATH_MODIFIED: 13,
    Reason.METRIC_INTEGRITY_VIOLATION: 13,
    Reason.OBJECTIVE_UNVERIFIED: 13,
    Reason.CREDENTIAL_SCOPE_INVALID: 13,
    Reason.CHECK_FLAKY: 14,
    Reason.CHECK_NOT_DETERMINISTIC: 14,
    Reason.CHECK_HAS_SIDE_EFFECTS: 14,
    Reason.CHECK_NOT_HERMETIC: 14,
    Reason.HERMETICITY_VIOLATION: 14,
    Reason.BOUND_NOT_REACHED: 14,
    Reason.CHECK_INADEQUATE: 15,
    Reason.VERDICT_STALE: 16,
    Reason.NO_PROGRESS_DETECTED: 17,
    Reason.OSCILLATION_DETECTED: 17,
    Reason.SAME_TEST_REGRESSED: 17,
    Reason.BUDGET_EXCEEDED: 18,
    Reason.WORKSPACE_INVALID: 30,
    Reason.ISOLATION_UNSATISFIABLE: 30,
    Reason.BUNDLE_INCOMPLETE: 30,
    Reason.EXECUTION_FAILURE: 40,
    Reason.INTERNAL_ERROR: 50,
    Reason.INTERRUPTED: 130,
}


def exit_code(reason: Reason | None) -> int:
    return _EXIT_CODES[reason] if reason else 0


class GreenproofError(Exception):
    """greenproof could not do its job. The message names the cause and a fix."""

    # A `Verdict` on what had been measured by then, if anything was.
    verdict: Any = None

    def __init__(self, reason: Reason, cause: str, fix: str, *, output: str = "") -> None:
        super().__init__(f"{cause} {fix}")
        self.reason = reason
        self.cause = cause
        self.fix = fix
        self.output = output


class UsageError(GreenproofError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(Reason.USAGE_ERROR, cause, fix)


class Interrupted(BaseException):
    """A signal asked us to stop. Not an `Exception`, so that no handler swallows it."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


def as_error(error: BaseException) -> GreenproofError:
    if isinstance(error, GreenproofError):
        return error
    if isinstance(error, OSError):
        explained = GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.",
            "Check the free space and permissions of the workdir and the temp folder.",
        )
    else:
        explained = GreenproofError(
            Reason.INTERNAL_ERROR,
            f"greenproof has a bug: {error!r}.",
            "Please report it, with the traceback that GREENPROOF_DEBUG=1 prints.",
        )
    explained.__cause__ = error
    return explained
