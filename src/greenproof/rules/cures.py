"""What to do about a fault in each dimension, in a sentence."""

from greenproof.rules.findings import Dimension

CURES = {
    Dimension.TEST_ORDER: "Give the test all the state that it needs from fixtures of its own.",
    Dimension.RANDOM_SEED: (
        "Seed the generator in the test, or assert only what holds for every value drawn."
    ),
    Dimension.HASH_SEED: "Do not rely on the order of a set or on hash(): sort, or compare sets.",
    Dimension.CPU_LOAD: (
        "Wait for the event itself, and not for a time; assert nothing about how long work takes."
    ),
    Dimension.PARALLELISM: (
        "Bind port 0 and write under a temp folder of the test's own, such as tmp_path."
    ),
    Dimension.CLOCK: "Pass the time in, or freeze it in the test.",
    Dimension.TIMEZONE: "Use datetimes that carry their zone, or set TZ in the check's command.",
    Dimension.LOCALE: (
        "Name the encoding and the format instead of taking the locale's, "
        "or set LC_ALL in the check's command."
    ),
    Dimension.RERUN_IN_PROCESS: (
        "Undo what it changes, or build its state in a fixture; until then, retry plugins and "
        "watch modes will see it fail."
    ),
}


def polluter_cure(culprits: str) -> str:
    return f"Make {culprits} undo what it changes, in a fixture's teardown or with monkeypatch."


def state_setter_cure(culprits: str) -> str:
    return f"Move the set-up that {culprits} does into a fixture, and use it here too."
