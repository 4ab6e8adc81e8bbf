"""Making a template from a snapshot and what lies around it, and keeping it up to date."""

import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from base64 import urlsafe_b64encode
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from itertools import filterfalse, islice
from pathlib import Path

from greenproof.engine.workspaces.builds import Builds
from greenproof.engine.workspaces.files import copy_entry, remove
from greenproof.engine.workspaces.template import Template, holds_dependencies
from greenproof.model.request import Check
from greenproof.repo.private_git_dir import BORROWED_OBJECTS, detach, write_stand_in
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import (
    STATE_FOLDER,
    check_out,
    check_out_from_index,
    differences,
    is_state,
)
from greenproof.toolchains.known import TOOLCHAINS, is_build_output

# An ignored file or folder beyond either limit is linked, not copied.
MAX_COPIED_FILES = 10_000
MAX_COPIED_BYTES = 256 << 20

# Old bytecode can pass for an edited file of the same size, and names the original's path.
_LEFT_OUT = (STATE_FOLDER, "__pycache__")
_NAMING_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
_PROGRAM = re.compile(r"""([^\s'";|&=(]+)/bin/""")


def build_template(
    snapshot: Snapshot,
    folder: Path,
    *,
    check: Check,
    build_store: Path,
    tree: str | None = None,
    link_dependencies: bool = True,
) -> Template:
    """Copy the snapshot, or check out a tree or commit, and add the ignored files around it."""
    root, own = snapshot.root, list(snapshot.files)
    paths = own
    if tree:
        own = check_out(snapshot.git, tree, folder)
        # A nested repository that the tree only points to is taken as it is now.
        inner = (f"{r.path}/" for r in snapshot.repositories if (folder / r.path).is_dir())
        nested = tuple(top for top in inner if not any(path.startswith(top) for path in own))
        paths = [path for path in paths if path.startswith(nested)]
    files = frozenset((*own, *paths))
    ignored, linked = find_ignored(snapshot, check.reports)
    if not link_dependencies:
        linked = {name: real for name, real in linked.items() if not holds_dependencies(real)}

    subfolder = snapshot.workdir.relative_to(root)
    for parent in {str(subfolder), *map(os.path.dirname, linked)}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    copy_in(root, [*paths, *(path for path in ignored if path not in files)], folder)
    git_objects = {}
    for repository in snapshot.repositories:
        if (folder / repository.path).is_dir():
            write_stand_in(repository, root / repository.path, folder / repository.path)
            objects = repository.common_dir / "objects"
            git_objects[str(Path(repository.path, BORROWED_OBJECTS))] = objects
    if tree and tree == snapshot.commit:
        detach(snapshot.git, folder, tree)
    links = outward_links(folder, root, (*files, *ignored))
    managed, variables = managed_environment(snapshot.workdir)
    for toolchain in TOOLCHAINS:
        variables |= toolchain.builds_kept_inside(snapshot.workdir, root)
    environments = outside_environments(snapshot.workdir, f"{check.command} {check.setup}")
    outside = protectable((*environments, *links.values(), *filter(None, [managed])), root)
    return Template(
        folder=folder,
        root=root,
        subfolder=subfolder,
        files=files,
        ignored=ignored,
        linked=linked,
        origins=(root,),
        git_objects=git_objects,
        outside={path: path for path in outside},
        links={path: to for path, to in links.items() if any(map(to.is_relative_to, outside))},
        # Compiling prints lines that a later run would lack.
        builds=Builds() if check.compares_output else _builds(folder, files, build_store, linked),
        variables=variables,
        managed_environment=managed,
        reports=tuple(check.reports),
    )


def _builds(folder: Path, files: frozenset[str], store: Path, linked: Collection[str]) -> Builds:
    folders = {
        path: names
        for toolchain in TOOLCHAINS
        for path, names in toolchain.build_folders(files).items()
        if not ((folder / path).is_symlink() or (folder / path).is_file())
        and not any(file.startswith(f"{path}/") for file in files)
    }
    is_built = any(path in linked or any((folder / path).glob("*/")) for path in folders)
    for path in folders.keys() - linked:
        (folder / path).mkdir(parents=True, exist_ok=True)
    return Builds(folders, None if is_built else store)


def with_packages_of(lender: Path, template: Template) -> Template:
    """A new worktree has no environment. An editable install there is led to this tree."""
    folders = {Path(), template.subfolder}
    names = (str(folder / name) for folder in folders for name in (".venv", "venv", "node_modules"))
    lent = {
        name: lender / name
        for name in names
        if (lender / name).is_dir() and not os.path.lexists(template.root / name)
    }
    if not lent:
        return template
    return replace(
        template,
        linked={**template.linked, **lent},
        origins=(*template.origins, lender),
        # Its scripts name it by its own path.
        outside={**template.outside, **{real: real for real in lent.values()}},
    )


def outward_links(folder: Path, root: Path, paths: Iterable[str]) -> dict[str, Path]:
    """The links among `paths` that lead out of the tree, to something that a run could harm."""
    links = (path for path in paths if os.path.islink(f"{folder}/{path}"))
    targets = {path: ((root / path).parent / os.readlink(folder / path)) for path in links}
    return {path: found[0] for path, to in targets.items() if (found := protectable([to], root))}


def find_ignored(
    snapshot: Snapshot, reports: Sequence[str]
) -> tuple[dict[str, tuple[int, ...]], dict[str, Path]]:
    """What lies around the tree: the paths to copy, each with a stamp, and those to link."""
    root = snapshot.root
    paths: list[str] = []
    linked: dict[str, Path] = {}
    # Once a record is committed, git lists the other files of our folder one by one.
    for path in filterfalse(is_state, snapshot.ignored):
        writes_here = any(Path(snapshot.workdir, r).is_relative_to(root / path) for r in reports)
        found = list(
            islice(_entries(root, path, linked), None if writes_here else MAX_COPIED_FILES + 1)
        )
        if writes_here or not _too_large(root, found):
            paths += found
        else:
            linked = {
                name: real for name, real in linked.items() if not name.startswith(f"{path}/")
            }
            # What a run builds there must be within our reach, so it builds afresh.
            if not is_build_output(root / path):
                linked[path] = root / path
    return {path: () if path.endswith("/") else _stamp(root / path) for path in paths}, linked


def copy_in(root: Path, paths: list[str], folder: Path) -> None:
    parents = set(map(os.path.dirname, paths))
    for parent in sorted({above for p in parents for above in (Path(p), *Path(p).parents)}):
        (folder / parent).mkdir(parents=True, exist_ok=True)
        (folder / parent).chmod(stat.S_IMODE((root / parent).stat().st_mode) | 0o700)
    for path in paths:
        if not path.endswith("/"):
            _copy(root, path, folder)


def _stamp(path: Path) -> tuple[int, ...]:
    info = path.lstat()
    return (info.st_ino, info.st_size, info.st_ctime_ns)


def _entries(root: Path, path: str, linked: dict[str, Path]) -> Iterator[str]:
    """What to copy of an ignored path, folders with a slash. Installed packages go to `linked`."""
    real = root / path
    if real.name in _LEFT_OUT or not os.access(real, os.R_OK, follow_symlinks=False):
        return
    if real.is_symlink() or not real.is_dir():
        yield path
    elif holds_dependencies(real):
        linked[path] = real
    else:
        yield f"{path}/"
        for name in os.listdir(real):
            yield from _entries(root, f"{path}/{name}", linked)


def _too_large(root: Path, paths: list[str]) -> bool:
    if len(paths) > MAX_COPIED_FILES:
        return True
    return sum(os.lstat(root / path).st_size for path in paths) > MAX_COPIED_BYTES


def _copy(root: Path, path: str, folder: Path) -> None:
    source = f"{root}/{path}"
    if not os.path.islink(source):
        copy_entry(source, f"{folder}/{path}")
        return
    # A link must lead to the same thing from wherever the copy is.
    text, parent = os.readlink(source), os.path.dirname(source)
    target = Path(os.path.normpath(os.path.join(parent, text)))
    if not target.is_relative_to(root):
        text = str(target)
    elif os.path.isabs(text):
        text = os.path.relpath(target, parent)
    os.symlink(text, folder / path)


def outside_environments(workdir: Path, commands: str) -> list[Path]:
    """Those that an installer, started by one of `commands`, would change."""
    named = [*filter(None, map(os.environ.get, _NAMING_VARIABLES))]
    named += _PROGRAM.findall(os.path.expandvars(commands))
    found = [
        path for name in named if holds_dependencies(path := workdir / Path(name).expanduser())
    ]
    for program in filter(None, map(shutil.which, ("python3", "python", "pip"))):
        found += _install_places(Path(program), workdir)
    return found


def protectable(paths: Iterable[Path], root: Path) -> list[Path]:
    """The outermost of those that we could write to, and that are not simply the machine."""
    around = (root, Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
    kept: list[Path] = []
    for path in sorted({Path(os.path.realpath(path)) for path in paths}):
        is_own = (path.is_dir() or path.is_file()) and path.parts[1:2] not in (("proc",), ("sys",))
        known = any(map(path.is_relative_to, (root, *kept)))
        too_wide = any(place.is_relative_to(path) for place in around) or len(path.parts) < 3
        if is_own and not known and not too_wide and os.access(path, os.W_OK):
            kept.append(path)
    return kept


def managed_environment(workdir: Path) -> tuple[Path | None, dict[str, str]]:
    """Poetry's or Pipenv's for this folder; without one, variables that make it a workspace's."""
    project = workdir / "pyproject.toml"
    uses_poetry = (workdir / "poetry.lock").exists() or (
        project.is_file() and b"poetry" in project.read_bytes()
    )
    if uses_poetry:
        caches = "Library/Caches" if sys.platform == "darwin" else ".cache"
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / caches, "pypoetry")
        usual = Path(os.environ.get("POETRY_CACHE_DIR") or cache, "virtualenvs")
        found = _named_after(workdir, os.environ.get("POETRY_VIRTUALENVS_PATH") or usual, "-py*")
        return found, {} if found else {"POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    if (workdir / "Pipfile").exists():
        usual = Path.home() / ".local/share/virtualenvs"
        found = _named_after(workdir / "Pipfile", os.environ.get("WORKON_HOME") or usual, "*")
        return found, {} if found else {"PIPENV_VENV_IN_PROJECT": "1"}
    return None, {}


def _named_after(path: Path, folder: str | Path, ending: str) -> Path | None:
    """Both tools put the same digest of a path in the name of its environment."""
    digest = urlsafe_b64encode(sha256(bytes(path)).digest()).decode()[:8]
    found = Path(folder).expanduser().resolve().glob(f"*-{digest}{ending}")
    return max(found, key=os.path.getmtime, default=None)


def _install_places(program: Path, workdir: Path) -> Iterator[Path]:
    if holds_dependencies(program.parent.parent):
        yield program.parent.parent
    elif program.name == "python3" and (prefix := _prefix(program, workdir)):
        # pip keeps out of a distribution's own folders.
        yield Path("/usr/local") if prefix == "/usr" else Path(prefix)
        yield Path.home() / ".local/lib"


@lru_cache(8)
def _prefix(python: Path, workdir: Path) -> str:
    """Asked, since the program may be a version manager's shim."""
    asked = [str(python), "-I", "-c", "import sys; print(sys.prefix)"]
    done = subprocess.run(asked, cwd=workdir, stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(done.stdout).strip()


def refresh(
    template: Template, old: Snapshot, new: Snapshot, *, reports: Sequence[str]
) -> tuple[Template, list[str]] | None:
    """The template, and the paths that changed in it. None: it must be built anew."""
    changes = differences(new.git, old.tree, new.tree)
    ignored, linked = find_ignored(new, reports)
    moved = {path for path, _ in ignored.items() ^ template.ignored.items()}
    touched = {*changes, *moved}
    if touched & template.links.keys() or outward_links(new.root, new.root, touched):
        return None
    if linked != template.linked or old.repositories != new.repositories or "S" in changes.values():
        return None
    folder, files = template.folder, frozenset(new.files)
    # An empty folder is listed as ignored, and may have been filled since.
    stale = {*changes, *(p for p in moved if not (p.endswith("/") and (new.root / p).is_dir()))}
    for path in stale:
        _remove_with_parents(folder, new.root, path.rstrip("/"))
    # From git and not from the working files, which may be changing again.
    written = [path for path in stale if path in files]
    check_out_from_index(new.git, folder, written)
    for path in written:
        # Git knows only whether a file is executable.
        if not (folder / path).is_symlink():
            shutil.copymode(new.root / path, folder / path)
    copy_in(new.root, [path for path in moved if path in ignored], folder)
    paths = [path.rstrip("/") for path in (*changes, *moved)]
    for before, repository in zip(old.repositories, new.repositories, strict=True):
        if (old.commit, before.stamp) == (new.commit, repository.stamp):
            continue
        paths.append(os.path.normpath(f"{repository.path}/.git"))
        remove(folder / paths[-1])
        write_stand_in(repository, new.root / repository.path, folder / repository.path)
    return replace(template, files=files, ignored=ignored), sorted(paths)


def _remove_with_parents(folder: Path, root: Path, path: str) -> None:
    """A folder that is left behind could still be imported."""
    for parent in map(str, Path(path).parents[:-1]):
        if (
            (folder / parent).is_symlink()
            or (folder / parent).is_file()
            or not (root / parent).is_dir()
        ):
            path = parent
    remove(folder / path)
