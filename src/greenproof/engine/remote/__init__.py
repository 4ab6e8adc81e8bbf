"""Runners on other machines, and the worker that keeps workspaces and runs commands there.

It is sent as source, with the modules in `SHIPPED`. All of them use only the standard library,
and run on Python 3.10 and newer.
"""

SHIPPED = (
    "guest/__init__.py",
    "guest/fixtures.py",
    "guest/plan.py",
    "guest/reports.py",
    "engine/__init__.py",
    "engine/remote/__init__.py",
    "engine/remote/processes.py",
    "engine/remote/wire.py",
    "engine/remote/worker.py",
    "engine/time_limit.py",
    "engine/workspaces/__init__.py",
    "engine/workspaces/base.py",
    "engine/workspaces/builds.py",
    "engine/workspaces/confinement.py",
    "engine/workspaces/copy.py",
    "engine/workspaces/files.py",
    "engine/workspaces/firewall.py",
    "engine/workspaces/home.py",
    "engine/workspaces/landlock.py",
    "engine/workspaces/mirror.py",
    "engine/workspaces/seccomp.py",
    "engine/workspaces/services.py",
    "engine/workspaces/template.py",
)
