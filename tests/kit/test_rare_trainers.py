"""Every trainer of the newest trl is accounted for, and the rare ones join only where asked."""

import pytest

from trl_compat.kit import ALL, ALL_OFFLINE, OFFLINE, ONLINE, contract
from trl_compat.kit.builders import BUILDERS
from trl_compat.kit.cases import cases_of
from trl_compat.model.trainers import COMMON, NOT_COVERED, TRAINERS
from trl_compat.releases import api
from trl_compat.releases.api.records import HEAD
from trl_compat.releases.catalogue import Catalogue


def trainers_in(release):
    """Each public trainer's `module:Class`, less the old names that only subclass a moved one."""
    record = api.load().record("trl")
    place = record.releases.index(release)
    for entry in record.entries:
        name = entry.partition(":")[2]
        if name.endswith("Trainer") and not name.startswith(("_", "Base")):
            head = record.value(place, entry, HEAD)
            if head and not head.endswith(f" trl.trainer.{name}"):
                yield entry


def entries_of(name):
    file = name.replace("-", "_")
    packages = ("trainer", f"experimental.{file}")
    return {f"trl.{one}.{file}_trainer:{TRAINERS[name].stem}Trainer" for one in packages}


def test_each_trainer_of_the_newest_trl_is_covered_or_has_a_reason():
    newest = api.load().newest()["trl"]
    assert newest == Catalogue.load().releases("trl")[-1].version, "Refresh the API records."

    others = set(trainers_in(newest)).difference(*map(entries_of, TRAINERS))

    assert others == set(NOT_COVERED), "Edit TRAINERS or NOT_COVERED in model/trainers.py."
    assert all(NOT_COVERED.values())
    assert set(BUILDERS) == set(TRAINERS)


@pytest.mark.parametrize("name", [name for name in TRAINERS if name not in COMMON])
def test_a_rare_trainer_is_in_the_releases_that_its_row_gives(name):
    record = api.load().record("trl")

    for place, release in enumerate(record.releases):
        recorded = any(record.value(place, entry, HEAD) for entry in entries_of(name))
        assert TRAINERS[name].releases.hold({"trl": release}) == recorded, release


def declared(name, **arguments):
    cases = cases_of(contract(name, **arguments)(lambda tiny: None))
    return {case.trainer: (case.thorough, "ddp" in case.modes) for case in cases}


def test_a_contract_gets_no_rare_trainer_unasked():
    assert tuple(declared("ours")) == COMMON
    assert {*OFFLINE, *ONLINE} == set(COMMON)


def test_beyond_the_basics_the_cases_of_rare_trainers_are_thorough_and_in_one_process():
    assert declared("trains", trainers=ALL)["gkd"] == (False, True)
    ours = declared("ours", trainers=ALL_OFFLINE)
    assert (ours["gkd"], ours["sft"]) == ((True, False), (False, True))
    assert declared("ours", trainers=ALL, not_in={"single": "Ranks."})["xpo"] == (True, True)


def test_a_rare_trainer_that_is_named_runs_like_any_other():
    assert declared("ours", trainers=["sft", "gkd"])["gkd"] == (False, True)
