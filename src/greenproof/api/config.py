"""The keys of greenproof.yml."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from greenproof.judge.policy import CONFIG_NAMES, PolicySection
from greenproof.model.findings import VARIED, Dimension
from greenproof.model.request import Isolation, Part
from greenproof.model.text import listing
from greenproof.model.values import (
    MAX_RUNS,
    parse_confidence,
    parse_duration,
    parse_name,
    parse_rate,
)
from greenproof.repo.yaml_files import Section, load_yaml, setting

Rate = Annotated[float, BeforeValidator(parse_rate, float | str)]
Confidence = Annotated[float, BeforeValidator(parse_confidence, float | str)]
Duration = Annotated[float, BeforeValidator(parse_duration, float | str)]
Command = Annotated[str, Field(pattern=r"\S")]
# A key without a value leaves it on.
Switch = bool | None
PartName = Annotated[Part, BeforeValidator(partial(parse_name, names=Part))]
IsolationName = Annotated[Isolation, BeforeValidator(partial(parse_name, names=Isolation))]


_DESCRIPTIVE = "Names the method, and takes no other value."


def _switch(*dimensions: Dimension) -> Any:
    field = setting(True, f"Vary {listing(dimensions)}.")
    field.metadata += dimensions
    return field


class Monitor(Section):
    enabled: bool = setting(True, "Halt a loop when a test disagrees with itself.")
    ci_method: Literal["wilson_lower_bound"] = setting("wilson_lower_bound", _DESCRIPTIVE)
    reprobe_affected_subset_each_iter: bool = setting(
        True, "Repeat affected tests in each iteration."
    )
    halt_when_stability_below: Confidence | None = setting(None, "Default: confidence_target.")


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
    report_broken_dimension: bool = setting(True, "Has no effect: a fault is always reported.")

    def dimensions(self) -> tuple[Dimension, ...]:
        keys = Adversarial.model_fields
        off = [each for key in keys if getattr(self, key) is False for each in keys[key].metadata]
        return tuple(dimension for dimension in VARIED if dimension not in off)


class Probe(Section):
    max_flake_rate: Rate | None = setting(None, "As --max-flake-rate.")
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS, strict=True)] | None = setting(None, "As --runs.")
    time_budget: Duration | None = setting(
        None, "As --time-budget, for probe-check, doctor and run."
    )
    confidence: Confidence = setting(0.95, "As --confidence.")
    confidence_target: Confidence = setting(0.99, "The stability below which a loop halts.")
    derived_runs: Literal["ceil(3 / max_flake_rate)"] = setting(
        "ceil(3 / max_flake_rate)", _DESCRIPTIVE
    )
    report: Literal["confidence_bound"] = setting("confidence_bound", _DESCRIPTIVE)
    fingerprint: list[PartName] = setting(
        [], "What runs must agree in, beyond exit code and tests."
    )
    sequential_monitor: Monitor = Monitor()
    adversarial: Adversarial = Adversarial()


class CheckSection(Section):
    command: Command | None = setting(None, "The check, as a shell string.")
    setup: Command | None = setting(None, "As --setup.")
    reset: Command | None = setting(None, "As --reset.")
    junit: str | None = setting(None, "As --junit.")
    timeout: Duration | None = setting(None, "As --timeout.")
    jobs: Annotated[int, Field(ge=1, le=512, strict=True)] | None = setting(None, "As --jobs.")
    isolation: IsolationName = setting(Isolation.AUTO, "As --isolation.")
    services_per_lane: bool = setting(False, "Each GREENPROOF_LANE has a database of its own.")
    deterministic_probe: Probe = Probe()


class Config(Section):
    """greenproof.yml. Every key is optional."""

    version: Literal[1] = 1
    check: CheckSection = CheckSection()
    policy: PolicySection = PolicySection()


def find_config(named: Path | None, workdir: Path) -> Config:
    path = named or next(filter(Path.exists, (workdir / name for name in CONFIG_NAMES)), None)
    return load_yaml(path, Config) if path else Config()
