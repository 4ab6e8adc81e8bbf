"""A test takes its encoding or its formats from the locale."""

import tempfile

from greenproof.engine.trial import Trial
from greenproof.flakes.causes.dimensions import Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.findings import Dimension
from greenproof.model.text import listing

CURE = (
    "Name the encoding and the format instead of taking the locale's, "
    "or set LC_ALL in the check's command."
)
# Dotless i, and decimal commas.
_PREFERRED = ("tr_", "de_", "fr_")


def plan(experiments: Experiments) -> Plan:
    context = experiments.context
    said = context.engine.run_one(
        Trial(conditions=context.draw(), command="locale -a"), context.reference_mode
    )
    listed = said.log.read_text(errors="replace").split() if said.green and said.log else []
    foreign = [name for name in listed if "_" in name and not name.startswith("en_")]
    foreign.sort(key=lambda name: (not name.startswith(_PREFERRED), "8" not in name))
    names = (str(context.snapshot.workdir), tempfile.gettempdir(), *context.first.tests)
    # pytest itself cannot put such a name in the environment under ASCII.
    locales = ["C" if all(map(str.isascii, names)) else "POSIX", *foreign[:1]]
    hint = "" if foreign else " No locale of another language is installed."
    return Plan(
        summary=f"{listing(locales)}.{hint}", variations=[[variation(name)] for name in locales]
    )


def describe(conditions: Conditions) -> str | None:
    name = conditions.value_of(Dimension.LOCALE)
    return name and f"in the locale {name}"


def variation(name: str) -> Variation:
    # Or Python would take UTF-8 all the same, which it does not on Windows or in Latin-1.
    no_utf8 = [("PYTHONUTF8", "0")] if name == "C" else []
    return Variation(Dimension.LOCALE, name, (("LC_ALL", name), ("LANG", name), *no_utf8))
