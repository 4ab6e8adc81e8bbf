"""`greenproof schema`."""

import json
from typing import Annotated

from greenproof.api.schemas import SCHEMAS
from greenproof.cli.ending import Ending, answered
from greenproof.cli.flags import Json, argument
from greenproof.rules.halts import UsageError
from greenproof.settings.values import parse_name, sentence


def schema(
    name: Annotated[str, argument("NAME", ", ".join(SCHEMAS))],
    as_json: Json = False,
) -> Ending:
    """Print the JSON Schema of a file format, or of what --json prints."""
    try:
        generate = SCHEMAS[parse_name(name, SCHEMAS)]
    except ValueError as error:
        raise UsageError("There is no such schema.", sentence(error)) from None
    found = {"$schema": "https://json-schema.org/draft/2020-12/schema", **generate()}
    return answered(lambda: print(json.dumps(found, indent=1)), schema=found)
