"""Reading greenproof.yml, and other YAML files of ours."""

import re
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from greenproof.model.errors import UsageError
from greenproof.model.values import sentence, suggest

MAX_BYTES = 256 << 10
MAX_DEPTH = 20


Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


def setting(default: Any, description: str) -> Any:
    return Field(default=default, description=description)


def load_yaml(path: Path, model: type[Model]) -> Model:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None
    return parse_yaml(data, str(path), model)


def parse_yaml(data: bytes, path: str, model: type[Model]) -> Model:
    """`path` is what a message calls the file."""
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 10} KiB.", "Is it the right file?")
    try:
        _check_shape(data)
        return model.model_validate(yaml.load(data, _Loader))
    except yaml.reader.ReaderError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(
            f"{path}, line {line}: {error.problem}.",
            "Correct the YAML: use plain spaces (no tabs or non-breaking spaces), "
            "and quote a value that holds `: `.",
        ) from None
    except ValidationError as error:
        raise _explain(path, model, error.errors()[0]) from None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML lets the last of two equal keys win, which would drop a setting in silence."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {key.value} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# `command: true` is a command, and no value here is a date. The schema reads "true" where it must.
for _tag in ("bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: str(node.value))


def _whole_number(_: _Loader, node: yaml.Node) -> int | str:
    """Decimal only: YAML would read 010 as 8, and 1:30 as 90."""
    digits = str(node.value).replace("_", "")
    return int(digits) if re.fullmatch(r"[0-9]{1,18}", digits) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)


def _check_shape(data: bytes) -> None:
    depth = 0
    for event in yaml.parse(data, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        mark: Any = event.start_mark
        if getattr(event, "tag", None):
            # YAML would drop the `!` of `! grep TODO`, and turn the check's verdict around.
            problem = "a value that starts with `!` must be in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            problem = f"aliases, and nesting deeper than {MAX_DEPTH}, are not read"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _explain(path: str, model: type[BaseModel], error: ErrorDetails) -> UsageError:
    key = ".".join(map(str, error["loc"])) or "the top level"
    if error["type"] in ("extra_forbidden", "invalid_key"):
        *parents, name = (
            *(p for p in error["loc"][:-1] if isinstance(p, str)),
            str(error["loc"][-1]),
        )
        return UsageError(f"{path} has an unknown key, {key}.", _nearest(model, parents, name))
    if error["type"] == "value_error":
        fix = sentence(error["ctx"]["error"])
    elif error["type"] == "model_type":
        fix = "It should hold indented `key: value` lines."
    elif error["type"] == "list_type":
        fix = 'It should be a list, as in ["one", "two"].'
    elif error["type"] == "string_pattern_mismatch":
        fix = "It should not be empty."
    else:
        fix = f"{error['msg']}."
    return UsageError(f"{path} has a bad value for {key}.", fix)


def _nearest(model: type[BaseModel], parents: list[str], name: str) -> str:
    keys = _keys(model, ())
    elsewhere = [".".join(key) for key in keys if key[-1] == name]
    if elsewhere:
        return f"Did you mean {elsewhere[0]}?"
    return sentence(ValueError(suggest(name, [k[-1] for k in keys if list(k[:-1]) == parents])))


def _keys(model: type[BaseModel], parents: tuple[str, ...]) -> list[tuple[str, ...]]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append((*parents, name))
        for inner in (field.annotation, *get_args(field.annotation)):
            if not get_args(inner) and isinstance(inner, type) and issubclass(inner, BaseModel):
                keys += _keys(inner, (*parents, name))
    return keys
