"""Reading options from a config class, choosing rows of them, and shrinking a row that fails."""

import dataclasses
import enum
import itertools
from typing import Literal

import pytest

from trl_compat.kit import Raises, Violates, invariants
from trl_compat.kit.options import failures, search
from trl_compat.kit.options.fields import Setting, fields_of, part_of
from trl_compat.model.evidence import Raised, RankEvidence, Violation
from trl_compat.results.compare import classify
from trl_compat.results.record import Evidence, Result
from trl_compat.runner.case_set import CaseSet
from trl_compat.worker import child, supervisor


class Divergence(enum.Enum):
    KL = "kl"
    JS = "js"


def helped(default, text="", **metadata):
    return dataclasses.field(default=default, metadata={"help": text, **metadata})


@dataclasses.dataclass
class Config:
    flag: bool = True
    unset_flag: bool | None = None
    share: float = 0.5
    off: float = 0.0
    steps: int = 512
    literal: Literal["k1", "k3"] | None = "k1"
    member: Divergence = Divergence.KL
    listed: str = helped("a", choices=["a", "b"])
    quoted: str = helped("a", "Either `'a'` or `'b'`, if `listed='c'` and `share` is set.")
    ticked: str = helped(
        "a", "Possible values are: `a`, `b`. Only for the losses `'ipo'`, `'sft'`."
    )
    misquoted: str = helped("a", "Supported values are: `a'` (default), `'b'` and `'c'`.")
    column: str = helped("text", "The name of a column, such as 'body'.")
    losses: list[str] = dataclasses.field(
        default_factory=lambda: ["a"], metadata={"help": "Among `'a'` and `'b'`."}
    )
    extra: dict[str, int] | None = None


def test_values_come_from_types_defaults_and_help():
    values = {name: field.other_values() for name, field in fields_of(Config).items()}

    assert values == {
        "flag": [False],
        "unset_flag": [True],
        "share": [0.25],
        "off": [0.3],
        "steps": [256],
        "literal": ["k3"],
        "member": ["js"],
        "listed": ["b"],
        "quoted": ["b"],
        "ticked": ["b"],
        "misquoted": ["b", "c"],
        "column": [],
        "losses": ["b"],
        "extra": [],
    }


def test_the_part_of_an_option_never_changes():
    assert [part_of(name, 3) for name in ("use_vllm", "scale_rewards", "logging_steps")] == [
        1,
        2,
        3,
    ]


SETTINGS = [Setting.of(name, True) for name in "abcdefghij"]
SETTINGS += [Setting.of("loss", kind) for kind in ("x", "y", "z")]
PAIRS = search.pairs(SETTINGS, SETTINGS)


def refuse(message):
    """Raises as trl's own validation does."""
    exec(compile("raise ValueError(message)", refuse.file, "exec"), {"message": message})


@pytest.fixture(autouse=True)
def file_of_trl(tmp_path):
    refuse.file = tmp_path / "trl" / "config.py"
    refuse.file.parent.mkdir()
    refuse.file.write_text("raise ValueError(message)\n")


def searched(*failing, refused=(), wanted=PAIRS, **how):
    passed = []

    def check(row):
        names = set(map(str, row))
        assert len({setting.name for setting in row}) == len(row)
        for one in refused:
            if set(one.split()) <= names:
                refuse(f"Do not set {one}.")
        for one in failing:
            if set(one.split()) <= names:
                raise KeyError(one)
        passed.append(row)

    found = search.Search(check, **how)
    found.cover(wanted, search.rows_of_all_pairs(SETTINGS) if wanted is PAIRS else ())
    missed = [one for one in wanted if not any(one <= row for row in passed)]
    return found, sorted(map(failures.shown, missed))


def test_the_rows_hold_every_pair_of_values_and_defaults():
    rows = [{one.name: one.value for one in row} for row in search.rows_of_all_pairs(SETTINGS)]

    for one, other in itertools.combinations([*"abcdefghij", "loss"], 2):
        met = {(row.get(one), row.get(other)) for row in rows}
        assert len(met) == (8 if other == "loss" else 4), (one, other)
    assert len(rows) < 20


def test_each_failing_set_is_found_and_hides_no_other_pair():
    found, missed = searched("b=True loss=y", "c=True h=True", "c=True j=True")

    expected = ["b=True and loss=y", "c=True and h=True", "c=True and j=True"]
    assert sorted(map(failures.shown, found.failed)) == missed == expected


def test_a_refusal_is_no_failure_and_hides_none():
    found, missed = searched("a=True d=True", refused=["a=True b=True"])

    assert list(map(failures.shown, found.failed)) == ["a=True and d=True"]
    assert list(map(failures.shown, found.refused)) == ["a=True and b=True"]
    assert missed == ["a=True and b=True", "a=True and d=True"]


def test_each_option_is_tried_beside_one_that_fails():
    found, missed = searched("e=True", wanted=search.singles(SETTINGS))

    assert list(map(failures.shown, found.failed)) == missed == ["e=True"]


@pytest.mark.parametrize(("failing", "goes_on"), [("", True), ("a=True", False)])
def test_a_failure_with_no_option_or_on_several_ranks_is_raised(failing, goes_on):
    with pytest.raises(KeyError):
        searched(failing, goes_on=goes_on)


@pytest.mark.parametrize(
    ("message", "setting", "is_refusal"),
    [
        ("Label smoothing must be above 0.", Setting.of("label_smoothing", 0), True),
        ("'aot' cannot be weighted.", Setting.of("loss_type", "aot"), True),
        ("A PeftModel cannot be synced.", Setting.of("peft_config", "lora"), True),
        ("The shapes differ.", Setting.of("beta", 1), False),
        ("Unknown loss type: aot", Setting.of("loss_type", "aot"), False),
        ("Unknown mode: x", Setting("mode", "x", "x", is_guess=True), True),
    ],
)
def test_a_refusal_names_the_option(message, setting, is_refusal):
    with pytest.raises(ValueError) as raised:
        refuse(message)

    assert failures.is_refusal(raised.value, [setting]) == is_refusal


def test_an_error_from_outside_trl_is_no_refusal():
    with pytest.raises(ValueError) as raised:
        int("beta")

    assert not failures.is_refusal(raised.value, [Setting.of("beta", 1)])


def attempt_with(**errors):
    with pytest.raises(Exception) as raised:
        failures.raise_all({frozenset([Setting.of(n, 1)]): error for n, error in errors.items()})
    report = child.describe(raised.value)
    chain = tuple(Raised(**link) for link in report["chain"])
    rank = RankEvidence(0, chain, violations=tuple(Violation(**v) for v in report["violations"]))
    return supervisor.sum_up([report], (rank,), 0)


def test_the_reason_names_each_set_and_signatures_match_the_first():
    crash = attempt_with(b=OSError("no"), a=KeyError("lost"))
    silent = attempt_with(a=invariants.InvariantError(Violation("it learns", "1", "0")))

    assert crash.summary == "KeyError: 'lost' (It fails with a=1; with b=1.)"
    assert Raises(KeyError, "lost").matches(crash.first)
    assert Violates("it learns").matches(silent.first)


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("a", "a", "still-broken"),
        ("a", "ab", "cause-changed"),
        ("ab", "ac", "cause-changed"),
        ("ab", "b", "still-broken"),
    ],
)
def test_the_gate_sees_a_new_set_in_a_failing_case_and_not_a_cured_one(old, new, change):
    results, evidence = [], {}
    for names in (old, new):
        attempt = attempt_with(**{name: KeyError(name) for name in names})
        evidence[names] = Evidence(first_rank=0, ranks=attempt.ranks)
        where = ("stack", "sft-options-1", "single", "cpu", "stock")
        results.append(Result(*where, "fail", ranks=1, reason=attempt.summary, evidence=names))

    assert classify(*results, evidence) == change


def test_the_library_for_pairs_is_copied_beside_the_kit(tmp_path):
    assert (CaseSet().copy_for_stacks(tmp_path) / "allpairspy" / "allpairs.py").is_file()


def test_without_the_library_the_need_says_what_to_install(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)

    assert "pip install allpairspy" in search.PairsLibrary().unmet("sft")
