"""`trl-compat check`."""

from __future__ import annotations

from argparse import Namespace

from trl_compat.advice import published_knowledge
from trl_compat.advice.check import check
from trl_compat.advice.cures import cures_for
from trl_compat.advice.given_versions import of_pins, of_this_environment
from trl_compat.cli.advising import answer, pins_of
from trl_compat.cli.arguments.gate import team_settings
from trl_compat.report import check as report
from trl_compat.runner.case_set import CaseSet
from trl_compat.settings.waivers import today


def run(arguments: Namespace) -> int:
    settings = team_settings(arguments)
    knowledge = published_knowledge.load(CaseSet(contracts=False))
    if arguments.pins is None:
        others = (name for bug in knowledge.bugs.values() for name in bug.cured_by_installing)
        given = of_this_environment({*knowledge.packages, *knowledge.catalogue.names, *others})
    else:
        pins = pins_of(arguments.pins, settings.python)
        given = of_pins(pins.requirements, settings.python or pins.python)
    found = check(given, knowledge, settings, today(), getattr(arguments, "trains_on", "") or "")
    cures = cures_for(found, knowledge, settings, everything=arguments.all or arguments.json)
    lines = report.lines(found, cures, everything=arguments.all)
    document = report.document(found, cures, everything=arguments.all)
    if arguments.code:
        from trl_compat.cli.check_code import answer_with_code  # Slow to import.

        return answer_with_code(arguments, given, list(lines), document)
    answer(lines, document, as_json=arguments.json)
    return found.exit_code
