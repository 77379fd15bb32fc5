"""A result is reused only if all that could change it is the same."""

import dataclasses
from pathlib import Path

import msgspec
import pytest

from trl_compat.kit.evidence import Attempt, RankEvidence
from trl_compat.kit.outcomes import Conclusion
from trl_compat.kit.watch import Limits
from trl_compat.results.record import Machine
from trl_compat.runner.corpus import Corpus
from trl_compat.runner.ledger import Ledger
from trl_compat.runner.work import Options, Work
from trl_compat.stacks.stack import Plan, Stack

STACK = Stack("3.11", {"trl": "0.9.6"})
MACHINE = Machine("Linux", "a processor", 2, 8)
ALL = {"single stock", "single fixed", "ddp stock", "ddp fixed"}


@pytest.fixture
def open_ledger(tmp_path):
    def open_(stack=STACK, machine=MACHINE, corpus=(), **options):
        cases = Corpus()
        vars(cases).update(corpus)
        work = Work(Plan(("trl==0.9.6",), "3.11", "", ""), (cases.cases["dpo-trains"],))
        ledger = Ledger(work, Options(**options), cases, machine, lambda result: None)
        ledger.open(stack, tmp_path)
        return ledger

    return open_


def finish(ledger, outcome="pass", log=""):
    attempt = Attempt("raised", ranks=(RankEvidence(0, log=log),))
    for cell in ledger.left():
        ledger.record(cell, *ledger.draft(cell, Conclusion(outcome, attempt, log)))


def left(ledger):
    return {f"{cell.mode} {cell.variant}" for cell in ledger.left()}


@pytest.mark.parametrize(
    ("change", "rerun"),
    [
        ({}, set()),
        ({"jobs": 8, "limits": Limits(stall=5), "corpus": {"known_id": "new"}}, set()),
        ({"fresh": True}, ALL),
        ({"isolate": True}, ALL),
        ({"device": "cuda"}, ALL),
        ({"ranks": 3}, {"ddp stock", "ddp fixed"}),
        ({"corpus": {"fixes_id": "new"}}, {"single fixed", "ddp fixed"}),
        ({"corpus": {"kit_id": "new"}}, ALL),
        ({"corpus": {"id_of": lambda case: "new"}}, ALL),
        ({"stack": msgspec.structs.replace(STACK, sources={"trl": "file:///x#content=1"})}, ALL),
        ({"machine": msgspec.structs.replace(MACHINE, cpu="another")}, ALL),
    ],
)
def test_what_a_change_reruns(open_ledger, change, rerun):
    finish(open_ledger())

    ledger = open_ledger(**change)

    assert left(ledger) == rerun
    assert all(result.reused for result in ledger.results.values())


@pytest.mark.parametrize("change", [{"corpus": {"known_id": "new"}}, {"limits": Limits(stall=5)}])
def test_a_failure_also_depends_on_the_known_bugs_and_the_limits(open_ledger, change):
    finish(open_ledger(), "fail")

    assert (left(open_ledger()), left(open_ledger(**change))) == (set(), ALL)


def test_not_run_is_never_kept_and_flaky_withdraws_a_pass(open_ledger):
    finish(open_ledger(), "not-run")
    assert left(open_ledger()) == ALL

    finish(open_ledger())
    finish(open_ledger(fresh=True), "flaky")
    assert left(open_ledger()) == ALL


def test_a_line_cut_short_loses_only_itself(open_ledger, tmp_path):
    finish(open_ledger())
    (journal,) = tmp_path.iterdir()
    journal.write_bytes(journal.read_bytes()[:-30])

    assert left(open_ledger()) == {"ddp fixed"}
    finish(open_ledger())
    assert left(open_ledger()) == set()


def test_evidence_names_no_folder_and_no_password(open_ledger):
    ledger = open_ledger()
    ledger.places[Path("/srv/é cache")] = "<cache>"

    finish(ledger, "fail", "/srv/é cache/a.py https://me:hunter22@example.com/simple")

    (evidence,) = ledger.evidence.values()
    told = [evidence.ranks[0].log, *(result.reason for result in ledger.results.values())]
    assert all(text.startswith("<cache>/a.py") and "hunter22" not in text for text in told)


@pytest.mark.parametrize(
    ("gpus", "change", "devices"),
    [
        (0, {}, ["cpu", "cpu"]),
        (1, {}, ["cuda", "cpu"]),
        (2, {}, ["cuda", "cuda"]),
        (2, {"ranks": 4}, ["cuda", "cpu"]),
        (2, {"torch_backend": "cpu"}, ["cpu", "cpu"]),
        (0, {"device": "cuda"}, ["cuda", "cuda"]),
    ],
)
def test_the_device_follows_the_gpus(gpus, change, devices):
    options = dataclasses.replace(Options(), **change)

    assert [options.device_for(mode, gpus, "2.5.1") for mode in options.modes] == devices
