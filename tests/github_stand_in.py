"""A stand-in for GitHub: its REST API on loopback, and its way of running the action's steps."""

import json
import re
import sys
import threading
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import yaml
from environments import ROOT

TOKEN = "ghs_" + "t0k3n" * 7
REPOSITORY = "acme/shop"
# Each person's role, and the older name that the API gives for it.
ROLES = {"ada": "admin", "will": "write", "mai": "maintain", "tri": "triage", "author": "write"}
_PERMISSIONS = {"admin": "admin", "write": "write", "maintain": "write"}
_PAGE = 2


def user(login):
    return login and {"login": login, "id": 1, "type": "Bot" if "[bot]" in login else "User"}


class GitHub:
    def __init__(self, url):
        self.url, self.requests = url, []
        self.lists, self.objects = defaultdict(list), {}
        # For a part of a path, the status, headers and body to answer with.
        self.faults = {}
        self._now = datetime(2030, 1, 1, tzinfo=UTC)

    def _tick(self):
        self._now += timedelta(minutes=1)
        return f"{self._now:%Y-%m-%dT%H:%M:%SZ}"

    def pull(self, number, head, base="main", author="author", origin=REPOSITORY):
        self.objects[f"pulls/{number}"] = pull = {
            "number": number,
            "user": user(author),
            "head": {"ref": "work", "sha": head, "repo": {"full_name": origin}},
            "base": {"ref": base, "sha": "0" * 40, "repo": {"full_name": REPOSITORY}},
            "merged_at": None,
            "merge_commit_sha": None,
        }
        return pull

    def merged(self, pull, *commits):
        pull |= {"merged_at": self._tick(), "merge_commit_sha": commits[-1]}
        for commit in commits:
            self.lists[f"commits/{commit}/pulls"].append(pull)

    def review(self, pull, login, state="APPROVED", commit=None):
        review = {"user": user(login), "state": state, "commit_id": commit or pull["head"]["sha"]}
        review |= {} if state == "PENDING" else {"submitted_at": self._tick()}
        self.lists[f"pulls/{pull['number']}/reviews"].append(review)
        return review

    def label(self, pull, login, name, event="labeled"):
        entry = {"event": event, "actor": user(login), "created_at": self._tick()}
        self.lists[f"issues/{pull['number']}/events"].append(entry | {"label": {"name": name}})

    def job_ended(self, commit, log, conclusion="failure"):
        """Keeps what the runner keeps of the annotations in a step's log."""
        runs, number = self.lists[f"commits/{commit}/check-runs"], len(self.lists) + 1
        runs.insert(0, {"id": number, "conclusion": conclusion, "completed_at": self._tick()})
        self.lists[f"check-runs/{number}/annotations"] = [
            {"title": unquote(title), "message": unquote(message)[:4096]}
            for level in ("error", "warning", "notice")
            for title, message in re.findall(rf"^::{level} title=([^,:]*).*?::(.*)", log, re.M)[:10]
        ]

    def answer(self, method, target, token):
        self.requests.append((method, target))
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        if fault := next((fault for part, fault in self.faults.items() if part in path), None):
            return fault
        if token != f"Bearer {TOKEN}":
            return 401, {}, {"message": "Bad credentials"}
        path = re.sub(rf"^/api/v3/(repos/{REPOSITORY}|repositories/1)/", "", path)
        if method == "POST":
            return 201, {}, {}
        if asked := re.fullmatch("collaborators/(.*)/permission", path):
            role = ROLES.get(asked[1], "read")
            return 200, {}, {"permission": _PERMISSIONS.get(role, "read"), "role_name": role}
        if path in self.objects:
            return 200, {}, self.objects[path]
        if re.search(r"/(reviews|events|pulls|check-runs|annotations|runs)$", path):
            return 200, *self._page(path, query)
        return 404, {}, {"message": "Not Found"}

    def _page(self, path, query):
        entries, number = self.lists.get(path, []), int(query.get("page", 1))
        if path.endswith("check-runs") and query.get("filter") != "all":
            entries = entries[:1]
        pages = {"prev": number - 1} if number > 1 else {}
        pages |= {"next": number + 1} if number * _PAGE < len(entries) else {}
        link = ", ".join(
            f'<{self.url}/repositories/1/{path}?{urlencode(query | {"page": n})}>; rel="{name}"'
            for name, n in pages.items()
        )
        page = entries[(number - 1) * _PAGE : number * _PAGE]
        key = {"check-runs": "check_runs", "runs": "workflow_runs"}.get(path.rpartition("/")[2])
        return {"Link": link} if link else {}, {
            "total_count": len(entries),
            key: page,
        } if key else page


@contextmanager
def serving():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = github.answer(
                self.command, self.path, self.headers["Authorization"]
            )
            if not status:
                return
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        github = GitHub(f"http://127.0.0.1:{server.server_port}/api/v3")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()


def start_job(project, github, name, **event):
    (project.outside / "event").write_text(json.dumps(event))
    project.env |= {
        "GITHUB_API_URL": github.url,
        "GITHUB_REPOSITORY": REPOSITORY,
        "GITHUB_RUN_ID": "99",
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": str(project.outside / "event"),
        "GITHUB_BASE_REF": event["pull_request"]["base"]["ref"] if name == "pull_request" else "",
    }


def run_action(project, **given):
    """The steps after the installation. Returns the last result, and all that was printed."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: about["default"] for name, about in action["inputs"].items()}
    inputs |= {name.replace("_", "-"): value for name, value in given.items()}

    def filled(text):
        text = re.sub(r"\$\{\{ inputs\.(\S+) }}", lambda found: inputs[found[1]], text)
        return text.replace("${{ github.token }}", TOKEN)

    def holds(condition):
        tests = (re.fullmatch(r"inputs\.(\S+) (.)= '(.*)'", one) for one in condition.split(" || "))
        return any((inputs[test[1]] == test[3]) == (test[2] == "=") for test in tests)

    if not (installed := project.outside / "greenproof").exists():
        installed.symlink_to(sys.prefix)
    log = ""
    for step in action["runs"]["steps"]:
        if "bin/greenproof" in step.get("run", "") and holds(step["if"]):
            env = {name: filled(value) for name, value in step["env"].items()}
            result = project.execute(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                env=env | {"RUNNER_TEMP": str(project.outside)},
            )
            log += result.stdout + result.stderr
            if result.exit_code:
                break
    return result, log
