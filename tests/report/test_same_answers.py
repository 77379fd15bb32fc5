"""The page answers as `check` and `explain` do, on each input of page_inputs.py."""

from datetime import date

import pytest

from tests.report import page_inputs
from tests.report.browsing import go, unfolded
from trl_compat.advice import published_knowledge
from trl_compat.advice.check import check
from trl_compat.advice.explain.answer import Explainer
from trl_compat.advice.given_versions import of_pins
from trl_compat.pins.reading import read_pins
from trl_compat.releases import api
from trl_compat.report import check as report
from trl_compat.runner.case_set import CaseSet
from trl_compat.settings.pyproject import Settings

#: Fills in the form for each row, and reads the answer from the page.
ANSWERS = """async rows => {
    const [form, answers] = [document.getElementById('ask'), []];
    document.body.hidden = true;  // Layout would take most of the time.
    const shown = act => new Promise(done => {
        document.addEventListener('shown', done, {once: true});
        act();
    });
    const all = (part, name, read) => [...document.querySelectorAll(`${part} [data-${name}]`)]
        .map(read ?? (one => one.dataset[name]));
    for (const [versions, error, choices] of rows) {
        history.replaceState(history.state, '', '#' + new URLSearchParams(choices));
        form.elements.versions.value = versions;
        form.elements.error.value = error;
        await shown(() => form.requestSubmit());
        const [checked, explained, unread] = ['checked', 'explained', 'unread']
            .map(id => document.getElementById(id));
        const folds = [...checked?.querySelectorAll('details') ?? []]
            .filter(one => !error && /undecided|cured/.test(one.textContent));
        for (const one of folds) one.dispatchEvent(new Event('toggle'));
        await null;
        for (const one of document.querySelectorAll('#answer .more')) one.click();
        answers.push(unread ? unread.textContent : explained ? {
            exit: Number(explained.dataset.exit),
            causes: all('#explained', 'cause'),
            said: all('#explained', 'said', one => one.textContent),
        } : {
            exit: Number(checked.dataset.exit),
            verdicts: all('#checked', 'verdict', one => one.textContent),
            threats: all('#checked > .findings', 'finding'),
            bugs: [...new Set(all('#checked', 'finding'))].sort(),
            doubts: all('#checked', 'doubt'),
            conflicts: all('#checked', 'conflict'),
        });
    }
    return answers;
}"""


@pytest.fixture(scope="module")
def knowledge(real):
    return published_knowledge.knowledge_of(real, CaseSet(contracts=False))


def checked(text, choices, knowledge, file):
    file.write_text(text)
    pins = read_pins(str(file))
    settings = Settings(
        trainers=tuple(filter(None, [choices["trainer"]])),
        mode=choices["mode"] or None,
        with_fixes=choices["variant"] != "stock",
        numerics=choices["variant"] == "fixed",
    )
    given = of_pins(pins.requirements, pins.python)
    answer = check(given, knowledge, settings, date(2026, 1, 1), choices["device"])
    undecided = [doubt for one in answer.having("unknown") if not one.where for doubt in one.doubts]

    def line(one):
        return f"{one.bug.id} {one.status} {one.label} {','.join(one.modes)} {one.fix}".strip()

    return {
        "exit": answer.exit_code,
        "verdicts": [report.verdict(answer), *report.further_verdicts(answer)],
        "threats": list(map(line, answer.threats)),
        "bugs": sorted(line(one) for one in answer.findings if one.status != "clear"),
        "doubts": list(dict.fromkeys([*answer.doubts, *undecided])),
        "conflicts": [one.problem for one in answer.conflicts],
    }


def explained(log, pins, explainer):
    answer = explainer.explain(log, of_pins(pins.split()))
    causes = list(dict.fromkeys(answer.causes))
    said = (text for one in causes for text in (one.summary, one.caveat, *one.cures))
    return {
        "exit": answer.exit_code,
        "causes": [f"{one.kind} {one.name} {','.join(one.matched)}" for one in causes],
        "said": [text.replace("`", "") for text in said if text],
    }


def assert_same(rows, expected, shown):
    def difference(wanted, got):
        return (
            got if isinstance(got, str) else [(v, got[k]) for k, v in wanted.items() if v != got[k]]
        )

    wrong = [
        f"On {str(row)[-300:]}, the command and the page differ: {difference(wanted, got)}"
        for row, wanted, got in zip(rows, expected, shown, strict=True)
        if wanted != got
    ]
    assert not wrong, "\n\n".join(wrong)


def test_pins_get_the_answer_of_check(visit, sample, knowledge, tmp_path):
    rows = page_inputs.pins(knowledge)
    expected = [checked(*row, knowledge, tmp_path / "pasted") for row in rows]

    shown = visit(sample).evaluate(ANSWERS, [(text, "", choices) for text, choices in rows])

    assert_same(rows, expected, shown)
    assert {one["exit"] for one in expected} == {0, 1, 3}


def test_what_it_cannot_read_gets_the_command_and_no_answer(visit, sample):
    shown = visit(sample).evaluate(ANSWERS, [(text, "", {}) for text in page_inputs.UNREAD])

    pairs = zip(page_inputs.UNREAD, shown, strict=True)
    assert [text for text, said in pairs if "trl-compat check FILE" not in said] == []


def test_errors_get_the_answer_of_explain(visit, sample, real):
    rows, explainer = page_inputs.errors(real), Explainer(CaseSet(contracts=False))
    expected = [explained(*row, explainer) for row in rows]

    shown = visit(sample).evaluate(ANSWERS, [(pins, log, {}) for log, pins in rows])

    assert_same(rows, expected, shown)
    kinds = {cause.split()[0] for one in expected for cause in one["causes"]}
    assert kinds == {"known-bug", "api-change", "packages-do-not-fit"}


def test_a_comparison_has_the_api_changes_of_suggest(visit, sample):
    old = {"trl": "0.9.6", "transformers": "4.42.3", "peft": "0.11.1", "datasets": "2.20.0"}
    new = {"trl": "0.29.1", "transformers": "5.3.0", "peft": "0.18.1", "datasets": "4.8.3"}
    page = visit(sample)

    for sides in ((old, new), (new, old), ({"trl": "0.16.1"}, {"trl": "1.4.0"})):
        before, after = (" ".join(map("==".join, side.items())) for side in sides)
        unfolded(go(page, view="compare", **{"from": before, "to": after}))
        shown = page.locator("[data-api]").evaluate_all(
            "all => all.map(one => [one.dataset.api, one.lastChild.textContent])"
        )

        assert sorted(shown) == sorted(
            [
                f"{one.kind} {one.name} {one.parameter}".strip(),
                f"{one.old} → {one.new}"
                if one.kind == "default"
                else api.replacement(api.load(), sides[1], one.name, one.parameter).replace(
                    "`", ""
                ),
            ]
            for one in api.changes(api.load(), *sides)
        )
        assert shown
