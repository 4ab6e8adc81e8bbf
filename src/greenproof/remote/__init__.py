"""What runs on another machine: a worker that keeps workspaces and runs commands in them.

It is sent there as source, with the modules in `SHIPPED`. All of them use only the standard
library, and run on Python 3.10 and newer.
"""

SHIPPED = (
    "remote/__init__.py",
    "remote/processes.py",
    "remote/server.py",
    "remote/wire.py",
    "remote/worker.py",
    "guest/__init__.py",
    "guest/fixtures.py",
    "guest/plan.py",
    "guest/reports.py",
    "workspaces/__init__.py",
    "workspaces/base.py",
    "workspaces/borrowing.py",
    "workspaces/confinement.py",
    "workspaces/copy.py",
    "workspaces/files.py",
    "workspaces/firewall.py",
    "workspaces/home.py",
    "workspaces/landlock.py",
    "workspaces/mirror.py",
    "workspaces/seatbelt.py",
    "workspaces/seccomp.py",
    "workspaces/services.py",
    "workspaces/template.py",
    "workspaces/watch.py",
)
