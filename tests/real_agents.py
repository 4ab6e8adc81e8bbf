"""The real agent programs, each in a network that has only loopback and the stand-in model."""

import json
import sys
from pathlib import Path

from environments import node_modules, programs_of
from stand_in_model import PORT

URL = f"http://127.0.0.1:{PORT}"
# How each works headless on a prompt, and what leads it to the stand-in. The keys are made up.
COMMANDS = {
    "claude": ["claude", "-p", "hi", "--output-format", "stream-json", "--verbose"],
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", "hi"],
    "gemini": ["gemini", "-m", "gemini-2.5-flash", "-p", "hi"],
    "copilot": ["copilot", "-p", "hi"],
}
VARIABLES = {
    "claude": {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    },
    "codex": {"MOCK_KEY": "made-up"},
    "gemini": {
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_API_KEY": "made-up",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    },
    "copilot": {
        "COPILOT_OFFLINE": "true",
        "COPILOT_ALLOW_ALL": "true",
        "COPILOT_MODEL": "claude-sonnet-4",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": URL,
        "COPILOT_PROVIDER_API_KEY": "made-up",
    },
}
CODEX = """
model = "mock"
model_provider = "mock"
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
[projects."{root}"]
trust_level = "trusted"
"""
ALONE = [
    "bwrap",
    "--unshare-net",
    "--unshare-pid",
    "--die-with-parent",
    "--dev-bind",
    "/",
    "/",
    "--proc",
    "/proc",
]


class Agent:
    def __init__(self, name, project):
        self.name, self._project = name, project
        packages, home = node_modules("hosts"), Path(project.env["HOME"])
        (programs := project.outside / "bin").mkdir()
        (programs / "claude").symlink_to(next(packages.glob("@anthropic-ai/claude-code-*/claude")))
        (programs / "greenproof").symlink_to(Path(sys.prefix, "bin/greenproof"))
        self.greenproof = programs / "greenproof"
        project.put_on_path(programs_of("nodejs"))
        project.env["PATH"] = f"{programs}:{packages}/.bin:{project.env['PATH']}"
        gemini = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        for path, text in {
            ".codex/config.toml": CODEX.format(url=URL, root=project.root),
            ".gemini/settings.json": json.dumps(gemini),
        }.items():
            (home / path).parent.mkdir()
            (home / path).write_text(text)

    def run(self, *edits, command=None):
        """Give its result, and the text of each request. It writes one of `edits` in each turn."""
        project = self._project
        (plan := project.outside / "plan.json").write_text(json.dumps(edits))
        model = [sys.executable, Path(__file__).with_name("stand_in_model.py"), plan]
        words = [*ALONE, *model, *(command or COMMANDS[self.name])]
        result = project.execute(words, env=VARIABLES[self.name])
        return result, json.loads(plan.with_suffix(".log").read_text())

    def told(self, result):
        """What the host has for the person. Headless, Codex and Copilot show nothing."""
        return {"claude": result.stdout, "gemini": result.stderr}.get(self.name)
