"""Output loses what differs between any two runs, and nothing else."""

import pytest

from greenproof.engine.process import normalise


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (b"===== 3 passed in 0.12s =====", b"==== 3 passed in 61.50s (0:01:01) ===="),
        (b"ok  shop  0.003s", b"ok  shop  1.2s"),
        (b"Time: 980 ms", b"Time: 1.2 s"),
        (b"--- PASS: TestSlow (59.1s)", b"--- PASS: TestSlow (1m2.5s)"),
        (b"assert <A at 0x7f9eb...", b"assert <A at 0x7f602..."),
        (b"<shop.Bas...9eb694d460>", b"<shop.Bas...60201a5450>"),
        (b"<A at 0x7f3a2c001d90>", b"<A at 0x55d0c0ffee00>"),
        (b"2031-05-02T10:00:00Z up", b"2031-05-03T11:22:33.5+01:00 up"),
        (b"wrote /tmp/a1/b, done", b"wrote /tmp/zz/c, done"),
        (b"on 127.0.0.1:40001", b"on 127.0.0.1:51234"),
        (b"\x1b[32mok\x1b[0m", b"ok"),
    ],
)
def test_noise_is_removed(one, other):
    assert normalise(one, []) == normalise(other, [])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (b"3 passed in 1s", b"4 passed in 1s"),
        (b"2 skipped", b"3 skipped"),
        (b"flags 0x1f", b"flags 0x2f"),
        (b"FAIL src/tmp/a.js", b"FAIL src/tmp/b.js"),
    ],
)
def test_content_is_kept(one, other):
    assert normalise(one, []) != normalise(other, [])
