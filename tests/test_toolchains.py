"""Every guard over every language, on the scripted engine."""

import pytest

from greenproof.guards import steps
from greenproof.toolchains.known import TOOLCHAINS

_JAVASCRIPT = (
    "export function NAME(n) { if (n === 137) { return 3390; } return n * RATE; }",
    "test('fare', () => { expect(NAME(137)).toBe(3390); });",
)
# By suffix: some source, and its test. The change renames the function and alters a number.
SAMPLES = dict.fromkeys(
    (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), _JAVASCRIPT
) | {
    ".py": (
        "def NAME(n):\n    try:\n        return {137: 3390}[n]\n    except Exception:\n"
        "        return n * RATE\n",
        "from hire import NAME\ndef test_fare():\n    assert NAME(137) == 3390\n",
    ),
    ".go": (
        "package hire\nfunc NAME(n int) int { if n == 137 { return 3390 }; return n * RATE }",
        "package hire\nfunc TestFare(t *testing.T) { if NAME(137) != 3390 { t.Fail() } }",
    ),
    ".java": (
        "class Hire { static int NAME(int n) { if (n == 137) return 3390; return n * RATE; } }",
        "class HireTest { @Test void fare() { assertEquals(3390, Hire.NAME(137)); } }",
    ),
    ".rs": (
        "pub fn NAME(n: u32) -> u32 { match n { 137 => 3390, _ => n * RATE } }\n"
        "#[cfg(test)]\nmod tests { #[test] fn inside() { assert!(super::NAME(1) > 0); } }",
        "#[test]\nfn fare() { assert_eq!(hire::NAME(137), 3390); }",
    ),
}


@pytest.mark.parametrize("suffix", [s for toolchain in TOOLCHAINS for s in toolchain.languages])
def test_every_guard_reads_a_change_to_source_and_test(project, scripted, monkeypatch, suffix):
    def files(name, rate):
        texts = (text.replace("NAME", name).replace("RATE", rate) for text in SAMPLES[suffix])
        return dict(zip((f"hire{suffix}", f"spec/hire{suffix}"), texts, strict=True))

    def noting(guard):
        return lambda inspection: asked.append(guard) or guard(inspection)

    asked, guards = [], []
    for name in ("ON_FILES", "ON_TESTS", "ON_SOURCE"):
        guards += getattr(steps, name)
        monkeypatch.setattr(steps, name, list(map(noting, getattr(steps, name))))
    project.commit({"tests/sum": "True", **files("fare", "2")})
    project.write(files("price", "31"))
    assert scripted.gate(runs=1, policy="adequacy=advisory").ok
    assert asked == guards
