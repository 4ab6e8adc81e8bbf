"""The shape of the source. import-linter holds the order of the packages."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
from environments import ROOT

from greenproof.engine.remote import SHIPPED


def test_no_import_goes_round_in_a_circle_even_for_types_alone():
    graph = grimp.build_graph("greenproof", cache_dir=None)
    # The top module imports the public names only when one is asked for.
    inner = graph.modules - {"greenproof"}
    imports = {name: graph.find_modules_directly_imported_by(name) & inner for name in inner}
    assert set(TopologicalSorter(imports).static_order()) == inner


def test_a_remote_worker_is_sent_all_that_it_imports(tmp_path):
    for name in ("__init__.py", *SHIPPED):
        (path := tmp_path / "greenproof" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text((ROOT / "src/greenproof" / name).read_text() * (name in SHIPPED))
    words = [sys.executable, "-S", "-c", "import greenproof.engine.remote.worker"]
    assert subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stderr == ""
