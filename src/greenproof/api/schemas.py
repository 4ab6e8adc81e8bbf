"""The published JSON Schemas, generated from the types that are read and printed."""

from collections.abc import Callable
from typing import Any

from greenproof.agents.loop.plan import TaskList
from greenproof.api.config import Config
from greenproof.flakes.doctor.verdict import DoctorResult
from greenproof.gate.verdict import GateResult
from greenproof.model.decision import Record
from greenproof.model.serialising import adapter
from greenproof.model.verdict import Envelope


def _of_a_verdict() -> dict[str, Any]:
    """One object, with the keys of probe-check, doctor and gate. revert-control adds a record's."""
    keys = {
        "feedback": {"type": "string", "description": "What is wrong, as Markdown for an agent."},
        "error_output": {"type": "string", "description": "What a command that failed printed."},
    }
    envelope, *results = (
        adapter(kind).json_schema(mode="serialization")
        for kind in (Envelope, DoctorResult, GateResult)
    )
    for result in results:
        envelope["properties"] |= result["properties"] | keys
        envelope["$defs"] |= result["$defs"]
    return envelope | {"title": "Verdict"}


SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {
    "config": Config.model_json_schema,
    "record": Record.model_json_schema,
    "tasks": TaskList.model_json_schema,
    "verdict": _of_a_verdict,
}
