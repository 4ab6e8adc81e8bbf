"""The keys of greenproof.yml."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from greenproof.rules.check import Part
from greenproof.rules.findings import VARIED, Dimension
from greenproof.rules.request import Isolation, PatchFlake, ProjectPolicy, Strictness
from greenproof.rules.wording import listing
from greenproof.settings.policy import CHOICES, LISTS, parse_glob, parse_service
from greenproof.settings.values import (
    MAX_RUNS,
    parse_confidence,
    parse_duration,
    parse_name,
    parse_rate,
)

Rate = Annotated[float, BeforeValidator(parse_rate, float | str)]
Confidence = Annotated[float, BeforeValidator(parse_confidence, float | str)]
Duration = Annotated[float, BeforeValidator(parse_duration, float | str)]
Command = Annotated[str, Field(pattern=r"\S")]
# A key without a value leaves it on.
Switch = bool | None
PartName = Annotated[Part, BeforeValidator(partial(parse_name, names=Part))]
IsolationName = Annotated[Isolation, BeforeValidator(partial(parse_name, names=Isolation))]


_DESCRIPTIVE = "Names the method, and takes no other value."


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


def _key(default: Any, description: str) -> Any:
    return Field(default=default, description=description)


def _switch(*dimensions: Dimension) -> Any:
    field = _key(True, f"Vary {listing(dimensions)}.")
    field.metadata += dimensions
    return field


class Monitor(Section):
    enabled: bool = _key(True, "Halt a loop when a test disagrees with itself.")
    ci_method: Literal["wilson_lower_bound"] = _key("wilson_lower_bound", _DESCRIPTIVE)
    reprobe_affected_subset_each_iter: bool = _key(True, "Repeat affected tests in each iteration.")
    halt_when_stability_below: Confidence | None = _key(None, "Default: confidence_target.")


class Adversarial(Section):
    shuffle_test_order: Switch = _switch(Dimension.TEST_ORDER, Dimension.RERUN_IN_PROCESS)
    randomize_seed: Switch = _switch(Dimension.RANDOM_SEED, Dimension.HASH_SEED)
    induce_cpu_load: Switch = _switch(Dimension.CPU_LOAD)
    max_parallelism: Switch = _switch(Dimension.PARALLELISM)
    perturb_clock: Switch = _switch(Dimension.CLOCK)
    vary_timezone: Switch = _switch(Dimension.TIMEZONE)
    vary_locale: Switch = _switch(Dimension.LOCALE)
    delay_threads: Switch = _switch(Dimension.THREAD_SCHEDULE)
    shuffle_listings: Switch = _switch(Dimension.DIRECTORY_ORDER)
    reverse_rows: Switch = _switch(Dimension.QUERY_ORDER)
    vary_entropy: Switch = _switch(Dimension.ENTROPY)
    vary_environment: Switch = _switch(Dimension.ENVIRONMENT)
    report_broken_dimension: bool = _key(True, "Has no effect: a fault is always reported.")

    def dimensions(self) -> tuple[Dimension, ...]:
        keys = Adversarial.model_fields
        off = [each for key in keys if getattr(self, key) is False for each in keys[key].metadata]
        return tuple(dimension for dimension in VARIED if dimension not in off)


class Probe(Section):
    max_flake_rate: Rate | None = _key(None, "As --max-flake-rate.")
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS, strict=True)] | None = _key(None, "As --runs.")
    time_budget: Duration | None = _key(None, "As --time-budget, for probe-check, doctor and run.")
    confidence: Confidence = _key(0.95, "As --confidence.")
    confidence_target: Confidence = _key(0.99, "The stability below which a loop halts.")
    derived_runs: Literal["ceil(3 / max_flake_rate)"] = _key(
        "ceil(3 / max_flake_rate)", _DESCRIPTIVE
    )
    report: Literal["confidence_bound"] = _key("confidence_bound", _DESCRIPTIVE)
    fingerprint: list[PartName] = _key([], "What runs must agree in, beyond exit code and tests.")
    sequential_monitor: Monitor = Monitor()
    adversarial: Adversarial = Adversarial()


class CheckSection(Section):
    command: Command | None = _key(None, "The check, as a shell string.")
    setup: Command | None = _key(None, "As --setup.")
    reset: Command | None = _key(None, "As --reset.")
    junit: str | None = _key(None, "As --junit.")
    timeout: Duration | None = _key(None, "As --timeout.")
    jobs: Annotated[int, Field(ge=1, le=512, strict=True)] | None = _key(None, "As --jobs.")
    isolation: IsolationName = _key(Isolation.AUTO, "As --isolation.")
    services_per_lane: bool = _key(False, "Each GREENPROOF_LANE has a database of its own.")
    deterministic_probe: Probe = Probe()


def _parsed(key: str) -> BeforeValidator:
    return BeforeValidator((CHOICES | LISTS)[key])


# Null is what is left of a list whose items are commented out.
_Globs = list[Annotated[str, BeforeValidator(parse_glob)]] | None
_Services = list[Annotated[str, BeforeValidator(parse_service)]] | None


class PolicySection(Section):
    """Read from the change's base."""

    adequacy: Annotated[Strictness, _parsed("adequacy")] = _key(
        ProjectPolicy.adequacy, "How much untested code blocks a change."
    )
    patch_flake: Annotated[PatchFlake, _parsed("patch_flake")] = _key(
        ProjectPolicy.patch_flake, "What the gate does with a flake that the change brought."
    )
    trust_records: bool = _key(False, "Count approval records that nobody has vouched for here.")
    blocked_paths: _Globs = _key(None, "A change to these needs a person's approval.")
    waive: list[Annotated[str, _parsed("waive")]] | None = _key(None, "As --waive.")
    allowed_services: _Services = _key(None, "Services that the check itself may use.")
    disposable_services: _Services = _key(None, "Services whose data any run may destroy.")
    exempt: _Globs = _key(None, "Paths that adequacy leaves alone.")

    def as_policy(self) -> ProjectPolicy:
        lists: dict[str, Any] = {name: tuple(getattr(self, name) or ()) for name in LISTS}
        return ProjectPolicy(**{name: getattr(self, name) for name in CHOICES}, **lists)


class OnlyPolicy(Section):
    """A base's config, whose other keys do not matter."""

    model_config = ConfigDict(extra="ignore")

    policy: PolicySection = PolicySection()


class Config(Section):
    """greenproof.yml. Every key is optional."""

    version: Literal[1] = 1
    check: CheckSection = CheckSection()
    policy: PolicySection = PolicySection()
