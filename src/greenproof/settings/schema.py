"""The keys of greenproof.yml."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from greenproof.rules.check import Part
from greenproof.rules.findings import VARIED, Dimension
from greenproof.rules.request import Isolation, PatchFlake, ProjectPolicy, Strictness
from greenproof.settings.policy import CHOICES, LISTS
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
PartName = Annotated[Part, BeforeValidator(partial(parse_name, names=Part))]
IsolationName = Annotated[Isolation, BeforeValidator(partial(parse_name, names=Isolation))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


class Monitor(Section):
    enabled: bool = True
    ci_method: Literal["wilson_lower_bound"] = "wilson_lower_bound"
    reprobe_affected_subset_each_iter: bool = True
    halt_when_stability_below: Confidence | None = None


class Adversarial(Section):
    shuffle_test_order: bool = True
    randomize_seed: bool = True
    induce_cpu_load: bool = True
    max_parallelism: bool = True
    perturb_clock: bool = True
    # Each of these follows the switch that `Dimension` lists after it, unless it is set.
    vary_timezone: bool | None = None
    vary_locale: bool | None = None
    delay_threads: bool | None = None
    shuffle_listings: bool | None = None
    reverse_rows: bool | None = None
    vary_entropy: bool | None = None
    vary_environment: bool | None = None
    # Descriptive: a broken dimension is always reported, since a fault must not pass in silence.
    report_broken_dimension: bool = True

    def dimensions(self) -> tuple[Dimension, ...]:
        def is_on(dimension: Dimension) -> bool:
            values = (getattr(self, switch) for switch in dimension.switches)
            return bool(next(value for value in values if value is not None))

        return tuple(filter(is_on, VARIED))


class Probe(Section):
    max_flake_rate: Rate | None = None
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS, strict=True)] | None = None
    time_budget: Duration | None = None
    confidence: Confidence = 0.95
    confidence_target: Confidence = 0.99
    derived_runs: Literal["ceil(3 / max_flake_rate)"] = "ceil(3 / max_flake_rate)"
    report: Literal["confidence_bound"] = "confidence_bound"
    fingerprint: list[PartName] = []
    sequential_monitor: Monitor = Monitor()
    adversarial: Adversarial = Adversarial()


class CheckSection(Section):
    command: Command | None = None
    setup: Command | None = None
    reset: Command | None = None
    junit: str | None = None
    timeout: Duration | None = None
    jobs: Annotated[int, Field(ge=1, le=512, strict=True)] | None = None
    isolation: IsolationName = Isolation.AUTO
    services_per_lane: bool = False
    deterministic_probe: Probe = Probe()


def _parsed(key: str) -> BeforeValidator:
    return BeforeValidator((CHOICES | LISTS)[key])


class PolicySection(Section):
    """Read from the change's base."""

    adequacy: Annotated[Strictness, _parsed("adequacy")] = ProjectPolicy.adequacy
    patch_flake: Annotated[PatchFlake, _parsed("patch_flake")] = ProjectPolicy.patch_flake
    trust_records: bool = False
    # Null is what is left of a list whose items are commented out.
    blocked_paths: list[Annotated[str, _parsed("blocked_paths")]] | None = None
    waive: list[Annotated[str, _parsed("waive")]] | None = None
    allowed_services: list[Annotated[str, _parsed("allowed_services")]] | None = None
    disposable_services: list[Annotated[str, _parsed("disposable_services")]] | None = None
    exempt: list[Annotated[str, _parsed("exempt")]] | None = None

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
