"""Counters in a file, for the textfile collector of Prometheus's node exporter."""

from collections.abc import Iterable
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from greenproof.model.errors import UsageError
from greenproof.repo.stored import locked, write_atomically

MAX_BYTES = 16 << 20
_DISCARDED = ("greenproof_stale_verdicts", "counter", "Stale FAIL verdicts that bounced nobody.")
_HITS = ("hivemind_git_rerere_hits", "counter", "Discarded FAILs that a fresh PASS followed.")
# The next call may be another process, so this is kept with the counters.
_PENDING = ("greenproof_discarded_fail_pending", "gauge", "1 until a fresh verdict follows one.")


class _Families(Collector):
    def __init__(self) -> None:
        self._by_name: dict[str, Metric] = {}

    def collect(self) -> Iterable[Metric]:
        return self._by_name.values()

    def named(self, name: str, type_: str, text: str) -> Metric:
        return self._by_name.setdefault(name, Metric(name, text, type_))

    def add(self, kind: tuple[str, str, str], labels: dict[str, str], amount: float) -> float:
        (name, type_, _), family = kind, self.named(*kind)
        value = amount + sum(sample.value for sample in family.samples if sample.labels == labels)
        family.samples = [sample for sample in family.samples if sample.labels != labels]
        family.add_sample(f"{name}_total" if type_ == "counter" else name, labels, value)
        return value


def count_verdict(path: Path, workspace: str, *, stale: bool, passed: bool) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"--metrics-file {path} cannot be written.", "Name a file in a folder.")
    with locked(path.with_name(f".{path.name}.lock")):
        families, labels = _read(path), {"workspace": workspace}
        pending, discarded = families.add(_PENDING, labels, 0), stale and not passed
        families.add(_DISCARDED, labels | {"action": "discarded"}, discarded)
        families.add(_HITS, labels, pending if passed and not stale else 0)
        families.add(_PENDING, labels, 1 - pending if discarded else 0 if stale else -pending)
        registry = CollectorRegistry()
        registry.register(families)
        write_atomically(path, generate_latest(registry))


def _read(path: Path) -> _Families:
    if not path.exists():
        return _Families()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
        families = _Families()
        for family in text_string_to_metric_families(path.read_text("utf-8-sig")):
            families.named(family.name, family.type, family.documentation).samples += family.samples
    except (ValueError, IndexError) as error:
        raise UsageError(
            f"{path} is not in Prometheus's text format ({error}).", "Name another --metrics-file."
        ) from None
    return families
