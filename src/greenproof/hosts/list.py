"""x"""

from greenproof.hosts.claude import _CLAUDE
from greenproof.hosts.codex import _CODEX
from greenproof.hosts.copilot import _COPILOT
from greenproof.hosts.cursor import _CURSOR
from greenproof.hosts.gemini import _GEMINI

HOSTS = {host.name: host for host in (_CLAUDE, _CODEX, _GEMINI, _COPILOT, _CURSOR)}
