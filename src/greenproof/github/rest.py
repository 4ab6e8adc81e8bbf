"""GitHub's REST API, for the repository of this job."""

import json
import os
import re
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from greenproof.model.serialising import adapter

Reply = TypeVar("Reply")
TRY_AGAIN = "Run the job again later."
_SECONDS = 30
_MOST_PAGES = 50


class CannotTell(Exception):
    """Its text says why, and what to do. It quotes no reply, since that could hold the token."""

    def __init__(self, why: str, fix: str = TRY_AGAIN, status: int | None = None) -> None:
        super().__init__(f"{why}. {fix}")
        self.status = status


class Repository(HTTPRedirectHandler):
    """`needs` is what the job must be permitted, for the message when it is not."""

    def __init__(self, needs: str) -> None:
        self._needs, self._token = needs, os.environ.get("GITHUB_TOKEN", "").strip()
        self._api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self._root = f"{self._api}/repos/{os.environ.get('GITHUB_REPOSITORY', '')}"

    def get(self, kind: type[Reply], path: str) -> Reply:
        return parsed(kind, self._send(f"{self._root}/{path}")[0], path)

    def all(self, kind: type[Reply], path: str, under: str = "", **query: str) -> list[Reply]:
        """The entries of every page. `under` is their key, where a page is an object."""
        url, found = f"{self._root}/{path}?{urlencode({**query, 'per_page': 100})}", []
        for _ in range(_MOST_PAGES):
            page, links = self._send(url)
            entries = parsed(dict, page, path).get(under) if under else page
            found += [parsed(kind, entry, path) for entry in parsed(list, entries, path)]
            if not (following := re.search(r'<([^>]*)>;\s*rel="next"', links)):
                return found
            url = following[1]
        raise CannotTell(f"{path} has over {_MOST_PAGES} pages", "Open a new pull request.")

    def post(self, path: str) -> None:
        self._send(f"{self._root}/{path}", b"{}")

    def redirect_request(self, *args: Any) -> Request | None:
        self._refuse_other_hosts(args[-1])
        return super().redirect_request(*args)

    def _refuse_other_hosts(self, url: str) -> None:
        if urlsplit(url)[:2] != urlsplit(self._api)[:2]:
            raise CannotTell("a reply pointed to another host", "Check GITHUB_API_URL.")

    def _send(self, url: str, body: bytes | None = None) -> tuple[object, str]:
        if not re.fullmatch(r"[!-~]+", self._token):
            raise CannotTell(
                "there is no usable token", "Leave out the action's `token`, or set GITHUB_TOKEN."
            )
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "User-Agent": "greenproof",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        try:
            self._refuse_other_hosts(url)
            with build_opener(self).open(Request(url, body, headers), timeout=_SECONDS) as reply:
                return json.loads(reply.read() or b"null"), reply.headers.get("Link", "")
        except HTTPError as error:
            with error:
                raise self._refusal(error.code, error.headers) from None
        except (OSError, HTTPException):
            raise CannotTell(f"the connection to {self._api} failed") from None
        except (ValueError, RecursionError):
            raise CannotTell(f"{self._api} gave no JSON", "Check GITHUB_API_URL.") from None

    def _refusal(self, status: int, headers: Message) -> CannotTell:
        is_spent = headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in headers
        if status == HTTPStatus.TOO_MANY_REQUESTS or (status == HTTPStatus.FORBIDDEN and is_spent):
            return CannotTell("the token has reached GitHub's rate limit")
        fix = TRY_AGAIN
        if status == HTTPStatus.UNAUTHORIZED:
            fix = "Give the action a valid `token`, or leave that out."
        elif status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            fix = f"Give the job the permissions {self._needs}."
        return CannotTell(f"GitHub answered {status}", fix, status)


def parsed(kind: type[Reply], value: object, what: str) -> Reply:
    try:
        reply: Reply = adapter(kind).validate_python(value)
    except ValueError:
        raise CannotTell(f"{what} is not as GitHub documents it") from None
    return reply
