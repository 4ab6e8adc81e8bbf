"""`greenproof schema`."""

import json
from typing import Annotated

from pydantic import BaseModel

from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument, one_of
from greenproof.cli.options import Json
from greenproof.rules.record import Record
from greenproof.settings.schema import Config
from greenproof.settings.tasks import TaskList

_MODELS: dict[str, type[BaseModel]] = {"config": Config, "record": Record, "tasks": TaskList}


def schema(
    name: Annotated[str, argument("NAME", ", ".join(_MODELS), one_of(_MODELS))],
    as_json: Json = False,
) -> Ending:
    """Print the JSON Schema of a file format."""
    model = _MODELS[name]
    found = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
    return Ending(keys={"schema": found}, show=lambda: print(json.dumps(found, indent=1)))
