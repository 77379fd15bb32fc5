"""What setting an option must change, and what it must not."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from trl_compat.kit import invariants
from trl_compat.kit.options import table
from trl_compat.kit.options.fields import Setting
from trl_compat.kit.options.runs import Observed, Runs

#: Updates that are closer than this share of their size differ only by rounding.
NOISE = 1e-4


def check(runs: Runs, setting: Setting) -> None:
    """Train with and without one setting, and compare."""
    effect = setting.known.effect
    if effect == table.NEUTRAL:
        unchanged_by_neutral(runs, [setting])
        return
    with_it = _beside_its_needs(runs, setting, setting)
    if effect not in (table.UPDATE, table.OUTPUT):
        return
    without = _beside_its_needs(runs, setting, None)
    changed = _moved_apart(with_it, without)
    if effect == table.OUTPUT:
        outputs = [(run.logs, run.batches, run.files) for run in (with_it, without)]
        changed = changed or outputs[0] != outputs[1]
    invariants.holds(f"{setting.name} has an effect", changed, expected=effect, observed="none")
    _differs_from_other_choices(runs, setting, with_it)


def unchanged_by_neutral(runs: Runs, row: Iterable[Setting]) -> None:
    """A row gives the same update without its settings that only concern speed or memory."""
    row = list(row)
    rest = [one for one in row if one.known.effect != table.NEUTRAL]
    with_them = runs.observe(row)
    if len(rest) < len(row):
        invariant = "an option for speed or memory leaves the update"
        invariants.close(invariant, with_them.update, runs.observe(rest).update, NOISE)


def _differs_from_other_choices(runs: Runs, setting: Setting, with_it: Observed) -> None:
    field = runs.catalogue.fields.get(setting.name)
    if field is None or not field.choices or setting.known.effect != table.UPDATE:
        return
    same_option = (one for one in runs.catalogue.settings if one.name == setting.name)
    for other in itertools.takewhile(lambda one: one != setting, same_option):
        earlier = runs.seen(_row(runs, other, other))
        if earlier:
            differs, observed = _moved_apart(with_it, earlier), f"the update of {other}"
            invariant = f"each choice of {setting.name} has its own effect"
            invariants.holds(invariant, differs, expected="another update", observed=observed)


def _row(runs: Runs, of: Setting, setting: Setting | None) -> list[Setting]:
    """The options beside which `of` shows its effect, and then `setting`."""
    # What is known of the option as a whole, so that its choices are compared on equal terms.
    whole = table.known(runs.name, of.name) or of.known
    given = {name: value for name, value in whole.given.items() if name != of.name}
    return [*runs.catalogue.beside(given), *filter(None, [setting])]


def _beside_its_needs(runs: Runs, of: Setting, setting: Setting | None) -> Observed:
    return runs.observe(_row(runs, of, setting), evaluate=of.known.effect == table.OUTPUT)


def _moved_apart(one: Observed, other: Observed) -> bool:
    if one.update.shape != other.update.shape:
        return True
    return bool((one.update - other.update).norm() > NOISE / 10 * other.update.norm())
