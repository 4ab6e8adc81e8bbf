"""A scripted agent: it reads the feedback, and mends the first failure that it knows of."""

import os
from pathlib import Path

FIXES = {
    "test_total": "def total(cents):\n    return sum(cents)\n",
    "test_discount": "def discounted(cents, percent):\n    return cents * (100 - percent) // 100\n",
    "test_label": 'def label(cents):\n    return f"{cents // 100}.{cents % 100:02}"\n',
}

feedback = Path(os.environ["GREENPROOF_FEEDBACK"]).read_text()
# Until the module exists no test is collected, so none is named.
fix = next((code for test, code in FIXES.items() if test in feedback), FIXES["test_total"])
with Path("prices.py").open("a") as module:
    module.write(f"{fix}\n\n")
