"""What a gate tested and what it did not, as plain sentences."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from trl_compat.gate.run import Gate
from trl_compat.model import trainers
from trl_compat.model.families import FAMILIES
from trl_compat.model.modes import MODES, SHARDED
from trl_compat.model.outcomes import UNTOLD
from trl_compat.report import code
from trl_compat.report.gate.phrases import listed
from trl_compat.report.wording import counted
from trl_compat.results.compare import Pair, known_bug
from trl_compat.runner import team_tests

_MOST_NAMED = 6
_FIXES = {"stock": "no fixes", "default": "the default fixes", "fixed": "all the fixes"}


@dataclass(frozen=True)
class Scope:
    gate: Gate
    #: What `--case` was given.
    patterns: Sequence[str] = ()

    def summary(self) -> str:
        """The sentence that goes with a passing verdict."""
        cases, tests = self._split(self._ran())
        parts = [f"{counted(len(cases), 'case')} on tiny models"] if cases else []
        parts += [f"{len(tests)} of your tests"] if tests else []
        if self.gate.jobs and not parts:
            return "It was a short run of a shrunken model, on a CPU."
        if not parts:
            return ""
        job = "" if tests or self.gate.jobs else ", and not your own job"
        return f"It compared {' and '.join(parts)}, on {' and '.join(self.devices())}{job}."

    def parts(self) -> list[tuple[str, list[str]]]:
        """The lists that are not empty, each with its title."""
        both = [("Tested", list(self.tested())), ("Not tested", list(self.not_tested()))]
        return [(title, sentences) for title, sentences in both if sentences]

    def tested(self) -> Iterator[str]:
        cases, tests = self._split(self._ran())
        if jobs := [f"`{one.job.text}`" for one in self.gate.jobs if not one.untold]:
            fixes = _FIXES[self.gate.settings.variant]
            yield f"A rehearsal of {listed(jobs, _MOST_NAMED)}, with {fixes}."
        if cases:
            of = f" of {', '.join(self.trainers())}" if self.trainers() else ""
            own = len(self._own().intersection(cases))
            yield (
                f"{counted(len(cases), 'case')}{of}{f' ({own} your own)' if own else ''}, "
                f"in {' and '.join(self.modes())} mode, on {' and '.join(self.devices())}, "
                f"with {_FIXES[self.gate.settings.variant]}."
            )
        if tests:
            paths = listed([str(path) for path in self.gate.settings.tests], _MOST_NAMED)
            yield f"{len(tests)} of your tests, from {paths}."
        if self.gate.code:
            yield f"The API that your code uses. {code.extent(self.gate.code.verdict)}"
        if again := _ids(self.gate.behind):
            yield (
                f"Run again with the fix on, to see past a known bug: {listed(again, _MOST_NAMED)}."
            )

    def not_tested(self) -> Iterator[str]:
        if self.gate.upgrade.identical:
            yield "Whether the stack works. `trl-compat check` lists its known bugs."
            return
        if self.gate.stopped_early:
            more = " and your tests" if self.gate.settings.tests else ""
            yield f"The other cases{more}, since --fail-fast stopped at the first regression."
        yield from self._without_answer()
        if alone := _ids(pair for pair in self.gate.pairs if pair.change == "passes-on-new"):
            yield (
                f"On the old stack, {counted(len(alone), 'case')} with no numbers to compare, "
                "which cannot have regressed: they pass on the new one."
            )
        yield from self._not_selected()
        if self.gate.code:
            yield from (*self.gate.code.verdict.doubts, f"In your code: {code.NOT_CHECKED}.")
        if self._split(self._ran())[0] and not self.gate.jobs:
            tests = self.gate.settings.tests
            ran = {self.gate.results.cases[pair.new.case].family for pair in self._ran()}
            models = " or ".join(FAMILIES[name].stem for name in FAMILIES if name in ran)
            yield (
                f"Your own job, model and data{', beyond what your tests run' if tests else ''}. "
                f"The cases train a tiny {models} with random weights. "
                "--job rehearses yours."
            )
            others = ["A GPU"] if self.devices() == ["cpu"] else []
            engines = dict.fromkeys(MODES[mode].engine for mode in SHARDED)
            others += [one for one in engines if all(MODES[m].engine != one for m in self.modes())]
            yield f"{', '.join([*others, 'vLLM'])} and several nodes."

    def counts(self) -> dict[str, object]:
        cases, tests = self._split(self._ran())
        where = {"trainers": self.trainers(), "modes": self.modes(), "devices": self.devices()}
        return {"cases": len(cases), "tests": len(tests), **where, "case": list(self.patterns)}

    def trainers(self) -> list[str]:
        ran = {self.gate.results.cases[pair.new.case].trainer for pair in self._ran()}
        # A shared bug's repro runs on one trainer, which does not count as testing that trainer.
        return [name for name in self.gate.settings.trainers or trainers.NAMES if name in ran]

    def modes(self) -> list[str]:
        ran = {pair.new.mode for pair in self._ran() if not team_tests.is_one(pair.new.case)}
        return [mode for mode in MODES if mode in ran]

    def devices(self) -> list[str]:
        return sorted({pair.new.device for pair in self._ran()})

    def _ran(self) -> list[Pair]:
        idle = {"unsupported", "unresolvable", *UNTOLD}
        return [pair for pair in self.gate.pairs if pair.new.outcome not in idle]

    def _without_answer(self) -> Iterator[str]:
        """The selected cases that could not have shown a new fault, grouped by reason."""
        by_reason: dict[str, list[Pair]] = defaultdict(list)
        failing = self.gate.verdict.failing_keys
        for chain in self.gate.chains:
            if not any(pair.new.key in failing for pair in chain):
                by_reason[self._obstacle(chain[-1])].append(chain[0])
        for reason, pairs in sorted(by_reason.items()):
            if reason:
                yield f"{reason} ({len(_ids(pairs))}): {listed(_ids(pairs), _MOST_NAMED)}."

    def _obstacle(self, pair: Pair) -> str:
        if pair.change == "could-not-tell":
            return "Not run, or flaky"
        if pair.new.outcome == "unsupported":
            return "Skipped or unsupported on the new stack"
        if pair.new.outcome == "blocked":
            bug = self.gate.results.cases.get(known_bug(pair.new))
            why = "" if bug and bug.has_fix else ", which has no fix"
            return f"Blocked by {pair.new.blocked_by}{why}"
        if pair.new.outcome == "fail":
            return "Failing for no known bug, which may hide a new fault"
        return ""

    def _not_selected(self) -> Iterator[str]:
        gate, selected = self.gate, set(_ids(self.gate.pairs))
        if not self._split(gate.pairs)[0]:
            yield "Every repro and contract."
        else:
            if self.patterns:
                yield f"The cases that --case {' '.join(self.patterns)} does not match."
            elif not gate.settings.thorough:
                yield "All pairs of options, and the other families of model. --thorough runs them."
            if gate.stopped_early:
                return
            if others := [name for name in trainers.NAMES if name not in self.trainers()]:
                yield f"Other trainers: {', '.join(others)}."
            if absent := [mode for mode in MODES if mode not in self.modes()]:
                yield f"Training in these modes: {', '.join(absent)}. --mode chooses them."
        if unselected := sorted(self._own() - selected):
            yield f"Your own cases that were not selected: {listed(unselected, _MOST_NAMED)}."

    def _own(self) -> set[str]:
        return set(self.gate.own_cases)

    @staticmethod
    def _split(pairs: Iterable[Pair]) -> tuple[list[str], list[str]]:
        """The ids of the cases, and those of the team's tests."""
        ids = _ids(pairs)
        return [id for id in ids if not team_tests.is_one(id)], list(filter(team_tests.is_one, ids))


def _ids(pairs: Iterable[Pair]) -> list[str]:
    return list(dict.fromkeys(pair.new.case for pair in pairs))
