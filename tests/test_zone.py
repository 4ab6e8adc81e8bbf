import http.server
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from shops import loop
from support import require_program

from greenproof.agents.loop.receipt import read_receipt

pytestmark = pytest.mark.usefixtures("sandbox", "preloaded")

KEY = "sk-not-a-real-key-4711"
CHECK = ("--isolate", "--once", "--check", "test -e done")


@contextmanager
def web_server():
    """Yields its port, and the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port, asked
        finally:
            server.shutdown()


def agent_log(result):
    return Path(result.json["receipt"]).with_name("agent-1.log").read_text()


@pytest.mark.slow
def test_only_the_allow_list_answers_and_no_key_is_stored(project):
    require_program("tinyproxy")
    agent = """
        import http.client, os, sys, urllib.request
        def tunnel(port):
            link = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
            link.set_tunnel("127.0.0.1", port)
            link.request("GET", "/tunnel")
            return link.getresponse()
        def direct(port):
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url(port))
        def url(port):
            return f"http://127.0.0.1:{port}/{os.environ['API_KEY']}"
        for port in map(int, sys.argv[1:]):
            for way in (lambda port: urllib.request.urlopen(url(port)), tunnel, direct):
                try:
                    print(way(port).status, end=" ")
                except OSError:
                    print("no", end=" ")
        print(os.environ["API_KEY"])
        """
    project.commit({"agent.py": agent})
    project.env["API_KEY"] = KEY
    with web_server() as (allowed, answered), web_server() as (other, never):
        flags = ("--key-env", "API_KEY", "--egress-allow", f"127.0.0.1:{allowed}")
        check = ("--check", "env; test -e done")
        result = loop(
            project, f"python agent.py {allowed} {other}; touch done", *flags, *CHECK, *check
        )
    assert result.exit_code == 0, result
    assert agent_log(result) == "200 200 no no no no <secret:API_KEY>\n"
    assert (answered, never) == ([f"/{KEY}", "/tunnel"], [])
    receipt = read_receipt(Path(result.json["receipt"]))
    assert receipt.last("agent")["refused"] == [{"address": f"127.0.0.1:{other}", "count": 2}]
    assert receipt.entries[0]["agent"]["confined"]
    stored = [path.read_bytes() for path in project.root.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in stored)
    assert KEY not in result.stdout + result.stderr
    project.assert_nothing_left()


def test_what_the_agent_sees_and_what_comes_back(project):
    marker = Path(project.env["HOME"], "marker")
    marker.write_text("private")
    project.commit({"old": "1", "edited": "a\r\n", ".gitignore": ".env\n", ".env": "private"})
    project.git("remote", "add", "origin", "https://example.invalid/private")
    project.write({"uncommitted": "", ".git/hooks/pre-commit": "#!/bin/sh\necho private"})
    project.env["OTHER"] = "private"
    head = project.git("rev-parse", "HEAD")
    agent = f"""
        cat {marker} .env /proc/*/environ 2>/dev/null | grep -c 'priv[a]te'; ls -A ~; git remote
        git status --short --branch; head -1 $GREENPROOF_FEEDBACK
        touch {project.outside}/escaped 2>/dev/null
        rm old; printf 'b\\r\\n\\0' >>edited; ln -s edited link; touch done; chmod +x done
        git add -A; git commit -qm Mine
        """
    result = loop(project, agent, *CHECK)
    assert result.exit_code == 0, result
    assert agent_log(result).splitlines() == [
        "0",
        "## HEAD (no branch)",
        "?? uncommitted",
        "The check `test -e done` fails (exit 1).",
    ]
    assert not (project.outside / "escaped").exists()
    assert project.git("rev-parse", "HEAD") == head
    assert project.shell("test -x done -a -L link -a ! -e old").exit_code == 0
    assert (project.root / "edited").read_bytes() == b"a\r\nb\r\n\0"


def test_a_key_never_reaches_the_project_or_a_command_line(project):
    project.commit({".gitattributes": "done -diff", ".gitignore": ".env", ".env": "private"})
    project.env["API_KEY"] = KEY
    assert loop(project, "rm .gitignore", *CHECK).ending == (13, "credential_scope_invalid")
    assert (project.root / ".gitignore").exists()
    flags = ("--key-env", "API_KEY", *CHECK)
    assert loop(project, "echo $API_KEY >done", *flags).ending == (13, "credential_scope_invalid")
    assert not (project.root / "done").exists()
    for refused in (
        loop(project, f"echo {KEY}", *flags),
        loop(project, ":", "--key-env", KEY, *CHECK),
    ):
        assert refused.exit_code == 2
        assert KEY not in refused.stdout + refused.stderr
