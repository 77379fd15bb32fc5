"""With the real resolver, on an index of tiny wheels."""

import sys
from functools import partial

import pytest

from trl_compat.advice import proof, team_code
from trl_compat.advice.minimal_change import Resolver, by_name
from trl_compat.advice.offers import Offers, offers
from trl_compat.advice.suggest import Goal, Suggestion
from trl_compat.cli import main
from trl_compat.cli import suggest as command
from trl_compat.code.reading import read_code
from trl_compat.errors import BadInputError, UnresolvableError
from trl_compat.files.cache import Cache
from trl_compat.report import suggestion
from trl_compat.results.record import Result
from trl_compat.settings.pyproject import Settings
from trl_compat.settings.waivers import Waiver
from trl_compat.stacks.uv import Uv

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
MID = "trl==0.9.6 transformers==4.42.3 torch==2.1.2 peft==0.13.2"


@pytest.fixture
def suggest(world, package_index, tmp_path):
    for name in ("trl", "transformers"):
        package_index.projects[name] = []
    for version in ("0.19.1", "0.20.3"):
        package_index.add("tokenizers", version, "2024-01-01")
    for version in ("2.2.0", "2.2.1", "2.2.2"):
        package_index.add("torch", version, "2024-01-01")
    package_index.add("peft", "0.11.1", "2024-01-01")
    knowledge = world.knowledge()
    for version in knowledge.candidates("trl"):
        floor = "4.46" if int(version.split(".")[1]) >= 12 else "4.31"
        package_index.add("trl", version, "2024-01-01", [f"transformers>={floor}"])
    for version in [*knowledge.candidates("transformers"), "4.46.0"]:
        bounds = "<0.20" if version < "4.45" else ">=0.20"
        package_index.add("transformers", version, "2024-01-01", [f"tokenizers{bounds}"])

    def search(pins, keep=(), device="", goal=None, **settings):
        resolver = Resolver(Uv(Cache(tmp_path / "cache")), world.catalogue, PYTHON, "today")
        given, team = by_name(pins.split()), Settings(**settings)
        known = world.knowledge()
        return Suggestion(given, keep, known, team, resolver, world.day, device, goal)

    def run(*arguments, **options):
        return search(*arguments, **options).propose()

    run.search = search
    return run


def moves(proposal):
    return {move.package: move.new for move in proposal.moves}


def test_it_moves_one_package_to_the_nearest_clear_release(suggest, world):
    proposal = suggest(MID.replace("transformers", "transformers[torch]"))
    assert (moves(proposal), proposal.tries) == ({"transformers": "4.43.0"}, 1)
    assert "transformers[torch]==4.43.0" in proposal.pins
    assert not any(pin.startswith("wandb") for pin in proposal.pins)
    assert world.check(" ".join(proposal.pins)).exit_code == 0


def test_among_equals_it_takes_what_was_measured(suggest, world):
    world.stack("run", trl="0.9.6", transformers="4.43.4", torch="2.1.2")
    assert moves(suggest(MID)) == {"transformers": "4.43.4"}


def test_it_learns_from_the_resolver_skips_a_yanked_release_and_frees_a_freeze(suggest, world):
    world.set("new", "dpo-trains", "not-run")  # Or a stack near it would be preferred.
    world.bug("old-trl", "trl<0.15", trainer="dpo", has_fix=False)
    proposal = suggest(f"{MID.replace('2.1.2', '2.5.1')} tokenizers==0.19.1")
    assert moves(proposal) == {"trl": "0.15.0", "transformers": "4.46.1", "tokenizers": "0.20.3"}
    assert proposal.tries == 2
    assert "tokenizers==0.20.3" in proposal.pins


def test_it_goes_on_to_a_stack_with_a_basis(suggest, world):
    world.bug("old-trl", "trl<0.15", trainer="dpo")
    proposal = suggest(MID.replace("2.1.2", "2.5.1"))
    assert moves(proposal) == {"trl": "0.15.0", "transformers": "4.48.0"}
    assert proposal.after.exit_code == world.check(" ".join(proposal.pins)).exit_code == 0


def test_where_no_stack_with_a_basis_is_allowed_it_cannot_tell_as_check_cannot(suggest, world):
    pins = "trl==0.12.1 transformers==4.46.3 torch==2.5.1 peft==0.13.2"
    proposal = suggest(pins, keep=["trl"])
    assert proposal.after.exit_code == world.check(" ".join(proposal.pins)).exit_code == 3


def test_a_bug_of_the_other_device_moves_nothing(suggest, world):
    world.bug("pickle", "transformers>=4.40,<4.43", strikes_on=("cpu",))
    assert moves(suggest(MID, device="cpu")) == {"transformers": "4.43.0"}
    assert moves(suggest(MID, device="cuda")) == {}


def test_a_long_move_takes_along_what_would_be_left_years_behind(suggest, world):
    world.set("new", "dpo-trains", "not-run")  # Or a stack near it would be preferred.
    world.bug("old", "transformers<4.50", has_fix=False)
    pins = MID.replace("0.13.2", "0.11.1")
    assert moves(suggest(pins)) == {"transformers": "4.50.3", "torch": "2.2.2"}
    assert moves(suggest(pins, keep=["torch"])) == {"transformers": "4.43.0"}


def test_transformers_gets_an_accelerate_that_it_was_seen_to_train_with(
    suggest, world, package_index
):
    for id, transformers, accelerate in (("a", "4.42.0", "0.31.0"), ("b", "4.43.4", "0.33.0")):
        world.stack(id, trl="0.9.6", transformers=transformers, accelerate=accelerate)
        package_index.add("accelerate", accelerate, "2024-01-01")
    world.bug("no-way-back", "transformers<4.40")
    pins = f"{MID} accelerate==0.31.0"
    assert moves(suggest(pins)) == {"transformers": "4.43.4", "accelerate": "0.33.0"}
    assert moves(suggest(pins, keep=["accelerate"])) == {"transformers": "4.43.4"}


def test_what_is_kept_stays_and_the_fixes_close_the_rest(suggest, world):
    world.bug("old-trl", "trl<0.15", trainer="dpo")
    proposal = suggest(f"{MID} tokenizers==0.19.1", keep=["tokenizers"])
    assert moves(proposal) == {"transformers": "4.43.0"}
    assert proposal.tries <= 8
    assert "  old-trl (inferred): fixes.apply()" in suggestion.lines(Offers(proposal), None, ())


def test_it_clears_a_bug_with_no_fix_before_two_that_have_one(suggest, world):
    world.bug("hard", "trl<0.10", has_fix=False)
    world.bug("one", "trl>=0.10")
    world.bug("two", "trl>=0.10")
    assert moves(suggest(MID, keep=["transformers"])) == {"trl": "0.10.1"}


def test_it_never_clears_a_bug_by_dropping_the_trainer(suggest, world):
    world.bug("eval", "trl>=0.10", trainer="online-dpo")
    pins = "trl==0.10.1 transformers==4.44.2 torch==2.1.2 peft==0.13.2"
    assert moves(suggest(pins)) == {}
    assert moves(suggest(pins, trainers=("grpo",)))["trl"] == "0.14.0"
    with pytest.raises(BadInputError, match="Drop --keep trl"):
        suggest(pins, keep=["trl"], trainers=("grpo",))


def test_a_team_with_fixes_or_waivers_need_change_nothing(suggest):
    for team in ({"with_fixes": True}, {"waivers": (Waiver("pickle", "No wandb."),)}):
        proposal = suggest(MID, **team)
        assert (moves(proposal), proposal.after.exit_code) == ({}, 0)


def test_it_mends_pins_that_contradict_each_other(suggest):
    pins = "trl==0.12.1 transformers==4.45.2 torch==2.1.2 peft==0.13.2"
    proposal = suggest(pins, keep=["trl"])
    assert moves(proposal) == {"transformers": "4.46.1"}
    assert "transformers>=4.46" in proposal.conflict
    with pytest.raises(UnresolvableError):
        suggest(pins, keep=["trl", "transformers"])


def test_a_run_that_breaks_or_does_not_finish_is_no_proof(world):
    def exit_code(outcome):
        answer = world.check("trl==0.9.6 transformers==4.44.2")
        run = world.results()
        run.results[:] = [r for r in run.results if (r.stack, r.case) == ("new", "dpo-trains")]
        run.results[0] = type(run.results[0])("new", "dpo-trains", "ddp", "cpu", "stock", outcome)
        return proof.with_run(answer, run, Settings(), world.day).exit_code

    assert [exit_code(one) for one in ("pass", "fail", "blocked", "not-run")] == [0, 1, 1, 3]


def test_the_waiver_of_a_bug_is_no_proof_that_a_trainer_it_blocks_trains(world):
    settings, run = Settings(waivers=(Waiver("pickle", "No wandb."),)), world.results()
    answer = world.check("trl==0.9.6 transformers==4.44.2")

    def exit_code(case):
        run.results[:] = [
            Result("new", case, "ddp", "cpu", "stock", "blocked", blocked_by="pickle")
        ]
        return proof.with_run(answer, run, settings, world.day).exit_code

    assert (exit_code("dpo-trains"), exit_code("dpo-wandb")) == (1, 0)


def test_it_names_the_pins_that_took_no_part_in_resolving(suggest):
    said = "\n".join(suggestion.lines(Offers(suggest(f"{MID} vllm==0.5.0")), None, ()))
    assert "do not need them: vllm." in said


@pytest.fixture
def with_transformers_5(suggest, world, package_index):
    world.stack("five", trl="0.9.6", transformers="5.0.0", peft="0.13.2", torch="2.1.2")
    package_index.add("transformers", "5.0.0", "2024-01-01")
    world.bug("pickle", "transformers>=4.40,<4.43", trainer="dpo")
    return world


def test_the_fixes_and_the_same_major_come_before_a_major_move_and_its_cost(
    suggest, with_transformers_5
):
    with_transformers_5.bug("on-4", "transformers<5", trainer="dpo")

    found = offers(suggest.search(MID))

    lines = list(suggestion.lines(found, None, ()))
    assert [line for line in lines if line[:1].isdigit()] == [
        "1. Keep your pins and turn on the fixes, which close 2 of 2 known bugs here:",
        "2. Change 1 package, keeping every major version:",
        "3. Change 1 package, with a major move to transformers 5:",
    ]
    assert any("Removed:" in line and "TrainingArguments(" in line for line in lines)
    answer = suggestion.document(found, None, ())
    assert (answer["major"], answer["alternative"]["major"]) == ([], ["transformers"])
    assert "transformers==4.43.0" in answer["pins"]
    gone = {one["parameter"] for one in answer["alternative"]["api_changes"]}
    assert "overwrite_output_dir" in gone
    assert moves(offers(suggest.search(MID), allow_major=True).chosen) == {"transformers": "5.0.0"}


def test_a_major_move_is_chosen_where_nothing_else_lets_a_job_run(suggest, with_transformers_5):
    with_transformers_5.bug("on-4", "transformers<5", trainer="dpo", has_fix=False)
    blocked = Result("old", "dpo-trains", "ddp", "cuda", "stock", "blocked", blocked_by="on-4")
    with_transformers_5.outcomes[blocked.key] = blocked

    found = offers(suggest.search(MID))

    assert (moves(found.chosen), moves(found.other)) == (
        {"transformers": "5.0.0"},
        {"transformers": "4.43.0"},
    )


def test_the_newest_stack_stops_before_the_release_that_breaks_the_code(suggest, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import trl\ntrl.DPOTrainer(tokenizer=None)\n")
    code, pins = read_code([script]), MID.replace("2.1.2", "2.5.1")
    goal = Goal(newest=True, breaking=partial(team_code.breaking, code))

    found = offers(suggest.search(pins, goal=goal), code=code, newest=True)

    assert team_code.trainers_in(code) == ("dpo",)
    assert moves(found.chosen) == {"trl": "0.15.2", "transformers": "4.50.3"}
    said = "\n".join(suggestion.lines(found, None, ()))
    assert "train.py:2: DPOTrainer(tokenizer=) was removed in trl 0.16.0" in said
    assert "Defaults that change under your code" in said
    assert moves(suggest(pins, goal=Goal(newest=True)))["trl"] == "0.16.1"


def test_code_that_no_allowed_stack_runs_gets_no_pins(suggest, tmp_path):
    (tmp_path / "train.py").write_text("import trl\ntrl.DPOTrainer(processing_class=None)\n")
    goal = Goal(breaking=partial(team_code.breaking, read_code([tmp_path / "train.py"])))

    with pytest.raises(UnresolvableError, match="Your code breaks"):
        suggest(MID, keep=["trl"], goal=goal)


def test_a_package_that_only_the_move_brings_in_is_kept_out_of_a_bug(suggest, world, package_index):
    for id, tyro in (("a", "0.9.35"), ("b", "1.0.0")):
        world.stack(id, trl="0.9.6", transformers="4.43.0", tyro=tyro)
        package_index.add("tyro", tyro, "2024-01-01")
    package_index.projects["transformers"] = []
    package_index.add("transformers", "4.42.3", "2024-01-01")
    package_index.add("transformers", "4.43.0", "2024-01-01", ["tyro"])
    world.bug("rich", "tyro>=1", has_fix=False)

    assert moves(suggest(MID)) == {"transformers": "4.43.0", "tyro": "0.9.35"}


def test_the_command_prints_only_the_patch_and_writes_the_lock(
    suggest, world, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(command, "published", lambda **_: None)
    monkeypatch.setattr(command, "CaseSet", lambda: None)
    monkeypatch.setattr(command, "knowledge_of", lambda *_: world.knowledge())
    monkeypatch.setenv("TRL_COMPAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pins.txt").write_text("\n".join([*MID.split(), "vllm==0.5.0\n"]))

    code = main(["suggest", "pins.txt", "--diff", "--lock", "out/all.txt"])

    out, error = capsys.readouterr()
    assert (code, out.splitlines()[0]) == (0, "--- a/pins.txt")
    assert "\n-transformers==4.42.3\n+transformers==4.43.0\n" in out
    assert "transformers 4.42.3 -> 4.43.0" in error
    lock = (tmp_path / "out" / "all.txt").read_text().splitlines()
    assert {"transformers==4.43.0", "tokenizers==0.19.1"} < set(lock)
    assert (lock[-2].startswith("# Your other pins"), lock[-1]) == (True, "vllm==0.5.0")


def test_it_avoids_a_bug_that_was_seen_to_strike_under_the_teams_engine(suggest, world):
    for stack in ("mid", "new"):
        world.set(stack, "dpo-trains", "pass", modes=["zero3"])
    world.set("mid", "pickle", "bug", "pass", modes=["zero3"])

    assert moves(suggest(MID, mode="zero3")) == moves(suggest(MID)) != {}
