"""The page's headlines and recommendations claim no more than what ran."""

from collections import defaultdict

import msgspec
import pytest

from tests.report.browsing import choose, go, unfolded
from trl_compat.model import families, modes, trainers
from trl_compat.report.page_data import install_pins
from trl_compat.results.recommend import concerns, ranked
from trl_compat.results.record import CaseInfo, Result

HEADLINES = """async addresses => {
    const found = [];
    document.body.hidden = true;  // Layout would take most of the time.
    for (const address of addresses) {
        await new Promise(done => {
            document.addEventListener('shown', done, {once: true});
            location.hash = new URLSearchParams(address).toString();
        });
        found.push(document.querySelector('#answer h2').textContent);
    }
    return found;
}"""


@pytest.fixture
def basic(quick):
    """SFT and DPO, in the default modes and family."""
    cases = {
        id: case
        for id, case in quick.cases.items()
        if case.trainer in ("", "sft", "dpo") and case.family == "llama" and "qlora" not in id
    }
    runs = [run for run in quick.results if run.case in cases and run.mode in modes.DEFAULT]
    return msgspec.structs.replace(quick, cases=cases, results=runs)


def with_more(results, cases, runs):
    """`runs` are a stack, a case, a mode and an outcome."""
    added = [Result(stack, case, mode, "cpu", "stock", end) for stack, case, mode, end in runs]
    return msgspec.structs.replace(
        results, cases=results.cases | cases, results=[*results.results, *added]
    )


def test_the_headline_agrees_with_the_plain_run_on_the_same_versions(visit, sample, real):
    """A stack for each bug that blocks a plain run, and for each that strikes and spares one."""
    runs = [run for run in real.results if (run.variant, run.device) == ("stock", "cpu")]
    plain_runs = [run for run in runs if run.case == f"{real.cases[run.case].trainer}-trains"]
    plain = {run.blocked_by: run for run in plain_runs if run.outcome == "blocked"}
    striking = defaultdict(set)
    for run in runs:
        if run.outcome == "bug" and run.case in plain:
            striking[run.stack].add(run.case)
    for run in plain_runs:
        trainer = real.cases[run.case].trainer
        own = frozenset(id for id in striking[run.stack] if concerns(real.cases[id], trainer))
        if run.outcome == "pass":
            plain[trainer, own] = run
    addresses = [
        {
            "trainer": real.cases[run.case].trainer,
            "mode": run.mode,
            "pins": " ".join(install_pins(real.stacks[run.stack].stack)),
        }
        for run in plain.values()
    ]

    headlines = visit(sample).evaluate(HEADLINES, addresses)

    said = zip(plain.values(), headlines, strict=True)
    assert [
        (run, text) for run, text in said if ("not train" in text) == (run.outcome == "pass")
    ] == []
    assert {run.outcome for run in plain.values()} == {"pass", "blocked"}


def test_each_trainer_mode_and_family_can_be_chosen_and_is_unknown_until_it_runs(visit, basic):
    page = visit(basic)

    tables = {"trainer": trainers.NAMES, "mode": modes.NAMES, "family": families.FAMILIES}
    for name, table in tables.items():
        offered = page.locator(f"[name={name}] option").evaluate_all("all => all.map(o => o.value)")
        assert offered == ["", *table]
    assert "GKD, BCO, PRM, XPO, NashMD: never measured" in page.inner_text("#answer")
    for state in ({"trainer": "gkd"}, {"mode": "fsdp"}, {"family": "t5"}):
        choose(go(page), **state)
        assert all("Never measured" in page.inner_text(part) for part in ("#answer", "#grid"))
    assert "Never measured" in go(page, case="qlora").inner_text("#grid")
    assert "grpo-train-sampler" in unfolded(go(page, view="bugs"), "#unmeasured-bugs")


def test_the_best_stack_is_one_that_trained_in_the_chosen_setup(visit, basic):
    first, *_, second = ranked(basic, "sft")
    cases = {
        "sft-llava-a": CaseInfo("contract", "", "sft", family="llava"),
        "sft-llava-b": CaseInfo("contract", "", "sft", family="llava"),
        "sft-trains": CaseInfo("contract", "", "sft"),
        "sft-saves": CaseInfo("contract", "", "sft"),
        "gkd-trains": CaseInfo("contract", "", "gkd"),
    }
    runs = [
        (first, "sft-trains", "single", "pass"),
        (first, "sft-saves", "single", "pass"),
        (second, "sft-trains", "single", "pass"),
        (first, "sft-trains", "zero3", "fail"),
        (second, "sft-trains", "zero3", "pass"),
        (first, "sft-trains", "fsdp", "fail"),
        (first, "sft-llava-a", "single", "pass"),
        (first, "sft-llava-b", "single", "fail"),
        (second, "sft-llava-a", "single", "pass"),
        (second, "sft-llava-b", "single", "pass"),
        (first, "gkd-trains", "single", "pass"),
    ]
    results = with_more(basic, cases, runs)
    info = results.stacks[second]
    lock = msgspec.structs.replace(info.stack, packages=info.packages | {"deepspeed": "0.14.4"})
    stacks = results.stacks | {second: msgspec.structs.replace(info, stack=lock)}
    page = visit(msgspec.structs.replace(results, stacks=stacks))

    def line(**state):
        return go(page, **{"trainer": "sft"} | state).inner_text("#answer .command pre").split()[2:]

    usual, other = (install_pins(basic.stacks[id].stack) for id in (first, second))
    assert line() == usual
    assert sorted(line(mode="zero3")) == sorted([*other, "deepspeed==0.14.4"])
    assert line(family="llava") == other
    assert line(trainer="gkd") == usual
    assert "never tried on GKD" in page.inner_text("#answer")
    assert page.locator("#grid a:not(.absent)").count() == 1
    assert "No stack was seen" in go(page, trainer="sft", mode="fsdp").inner_text("#answer")
