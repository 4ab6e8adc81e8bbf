"""The shape of the source. import-linter holds the order of the packages."""

from graphlib import TopologicalSorter

import grimp


def test_no_import_goes_round_in_a_circle_even_for_types_alone():
    graph = grimp.build_graph("greenproof", cache_dir=None)
    # The top module imports the public names only when one is asked for.
    inner = graph.modules - {"greenproof"}
    imports = {name: graph.find_modules_directly_imported_by(name) & inner for name in inner}
    assert set(TopologicalSorter(imports).static_order()) == inner
