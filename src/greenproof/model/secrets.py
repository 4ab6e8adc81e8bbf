"""Finding the secrets among variables, and masking their values in text."""

import base64
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote, unquote

Value = TypeVar("Value")

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY", re.I
)
# These also name a column to sort by, or a way to log in, so their value must look like a key.
_DOUBTFUL_NAME = re.compile(r"(^|_)(KEY|PASS|PAT|DSN|AUTH|WEBHOOK(_URL)?)$|_PWD$", re.I)
_ABOUT_A_SECRET = re.compile(r"_(FILE|PATH|DIR|NAME|TYPE)$", re.I)
# In a URL, its query, or a database's connection string.
_PASSWORD = re.compile(
    r"(://[^\s/:]*:)(\S+)@|(?:^|[?&; ])(?:password|pwd|\w*token|api_?key)=([^\s&;]+)", re.I
)
_COMMON = re.compile(
    r"[\d.]{,7}|password|postgres(ql)?|secret|test(ing)?|example|changeme|default|(dis|en)abled"
    r"|required|optional|development|production|localhost|unused|undefined|pytest|sandbox",
    re.I,
)
# What ordinary output holds too.
_WORDS = re.compile(r"[\W_]*(([A-Z]?[a-z]+|[A-Z]+)([\W_]+|$))*")
_IN_A_NAME_BEFORE, _IN_A_NAME_AFTER = re.compile(r"[\w/]"), re.compile(r"[\w/]|\.\w")
_CUTS = ("...", "\u2026")
_PIECE = "***"
_SHORTEST = 6
# How long a piece of a secret must be to be masked: beside a cut, if it is no words, and if it is.
_AT_A_CUT, _TELLING, _TELLING_WORDS = 4, 8, 16


class Secret(NamedTuple):
    variable: str
    value: str
    label: str


class Secrets:
    """`named` variables are secret whatever they are called."""

    def __init__(self, env: Mapping[str, str], named: Collection[str] = ()) -> None:
        self.found = list(_find(env, named))
        self._labels = {secret.value: secret.label for secret in reversed(self.found)}
        spellings = {text for secret in self.found for text in _spellings(secret.value)}
        # Any piece worth masking holds one of these, and `str.find` is quick.
        self._seeds = [
            (text, at, text[at : at + size])
            for text in sorted(spellings)
            for size in [_AT_A_CUT if len(text) < 200 else _TELLING]
            for at in {*range(0, len(text) - size, size), len(text) - size}
        ]

    def mask(self, text: str) -> str:
        pieces, position = [], 0
        for start, end in sorted(set(self._spans(text)), key=lambda span: (span[0], -span[1])):
            if start >= position:
                pieces += [text[position:start], self._labels.get(text[start:end], _PIECE)]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def unmask(self, text: str) -> str:
        for secret in self.found:
            text = text.replace(secret.label, secret.value) if secret.label != _PIECE else text
        return text

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for secret, at, seed in self._seeds:
            end = 0
            while (hit := text.find(seed, end)) >= 0:
                start, end, shift = hit, hit + len(seed), at - hit
                while start and start + shift and text[start - 1] == secret[start + shift - 1]:
                    start -= 1
                while end < len(text) and secret.startswith(text[end], end + shift):
                    end += 1
                if _gives_away(text, start, end, secret):
                    yield start, end
                else:
                    end = hit + 1


def own_secrets() -> Secrets:
    """Those of this process."""
    return _secrets_of(tuple(os.environ.items()))


def masked(value: Value) -> Value:
    """Text, or all the text in lists and dicts. Keys and members of enums are our own words."""
    secrets = own_secrets()
    return _each_text(value, secrets.mask) if secrets.found else value


def unmasked(value: Value) -> Value:
    """A command that we stored or printed, as it was given."""
    return _each_text(value, own_secrets().unmask)


def _each_text(value: Value, change: Callable[[str], str]) -> Value:
    found: Any = value
    if type(value) is str:
        found = change(found)
    elif isinstance(value, dict):
        found = {key: _each_text(item, change) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        found = [_each_text(item, change) for item in value]
    return cast(Value, found)


@lru_cache(1)
def _secrets_of(env: tuple[tuple[str, str], ...]) -> Secrets:
    return Secrets(dict(env))


def _find(env: Mapping[str, str], named: Collection[str]) -> Iterator[Secret]:
    hidden = {name for name, value in env.items() if name in named or _is_secret(name, value)}
    plain = " ".join(
        _PASSWORD.sub(r"\1", value) for name, value in env.items() if name not in hidden
    )
    for name, whole in sorted(env.items(), key=lambda pair: (pair[0] not in hidden, pair)):
        values = [whole.strip()] * (name in hidden)
        values += [found[2] or found[3] for found in _PASSWORD.finditer(whole)]
        for number, value in enumerate(values):
            # As where a local database has the project's name for its password.
            is_public = len(value) < _TELLING_WORDS and _WORDS.fullmatch(value) and value in plain
            if len(value) >= _SHORTEST and not (_COMMON.fullmatch(value) or is_public):
                yield Secret(name, value, _PIECE if number else f"<secret:{name}>")


def _is_secret(name: str, value: str) -> bool:
    if _ABOUT_A_SECRET.search(name) or (value.startswith("/") and os.path.exists(value)):
        return False
    is_like_a_key = len(value) >= _TELLING_WORDS or not _WORDS.fullmatch(value)
    return bool(_SECRET_NAME.search(name) or (is_like_a_key and _DOUBTFUL_NAME.search(name)))


def _spellings(value: str) -> set[str]:
    """As it is, and as Python, JSON, a URL and an HTTP header write it."""
    data = os.fsencode(value)
    found = {value, ascii(value)[1:-1], json.dumps(value)[1:-1], quote(data, ""), unquote(value)}
    # Base64 depends on how many bytes come before.
    coded = (data[skip : len(data) - (len(data) - skip) % 3] for skip in range(3))
    found |= {base64.b64encode(part).decode() for part in coded}
    return {text for text in found if len(text) >= _SHORTEST}


def _gives_away(text: str, start: int, end: int, secret: str) -> bool:
    piece = text[start:end]
    if len(piece) >= _TELLING_WORDS or (len(piece) >= _TELLING and not _WORDS.fullmatch(piece)):
        return True
    if piece == secret:
        before = start and _IN_A_NAME_BEFORE.match(text, start - 1)
        return not (_WORDS.fullmatch(piece) and (before or _IN_A_NAME_AFTER.match(text, end)))
    return (secret.startswith(piece) and text.startswith(_CUTS, end)) or (
        secret.endswith(piece) and text.endswith(_CUTS, 0, start)
    )
