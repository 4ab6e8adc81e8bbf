"""`greenproof schema`."""

import json
from typing import Annotated

from greenproof.cli.ending import Ending
from greenproof.cli.flags import argument, one_of
from greenproof.cli.options import Json
from greenproof.rules.record import Record

_MODELS = {"record": Record}


def schema(
    name: Annotated[str, argument("NAME", " or ".join(_MODELS), one_of(_MODELS))],
    as_json: Json = False,
) -> Ending:
    """Print the JSON Schema of a file format."""
    model = _MODELS[name]
    found = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
    return Ending(keys={"schema": found}, show=lambda: print(json.dumps(found, indent=1)))
