"""Any trainer works with each option that its config has, alone and beside the others.

An option belongs to a part by a hash of its name, so a case has the same options on every stack.
"""

import functools

from trl_compat.kit import ONE_PROCESS, Option, contract
from trl_compat.kit.exemptions import EXEMPT
from trl_compat.kit.options import effects, search, table
from trl_compat.kit.options.failures import note_untried
from trl_compat.kit.options.fields import part_of
from trl_compat.kit.options.runs import Runs
from trl_compat.model.trainers import NAMES

MOST_OPTIONS = ("sft", "dpo", "grpo", "rloo")
OTHERS = tuple(name for name in NAMES if name not in MOST_OPTIONS)
#: Other contracts try each of these alone, and know which trainers take them.
FORMS = ("model", "train_dataset", "evaluate_first")
THOROUGH = {"trainers": NAMES, "thorough": True, "not_in": ONE_PROCESS}


def in_parts(name, parts, **more):
    """Declare the cases `name-1` to `name-PARTS`."""

    def declare(test):
        for part in range(parts, 0, -1):
            contract(f"{name}-{part}", part=part, parts=parts, **more)(test)
        return test

    return declare


def settings_of(runs, part, parts):
    return runs.settings(lambda name: name not in FORMS and part_of(name, parts) == part)


@in_parts("options", 3, trainers=NAMES, not_in=ONE_PROCESS)
def test_each_option(tiny, part=1, parts=1):
    """It trains and evaluates with each option, and its losses, logs and weights stay finite."""
    runs = Runs(tiny)
    found = runs.search()

    found.cover(search.singles(settings_of(runs, part, parts)))

    runs.finish(found)


@in_parts("options-distributed", 2, trainers=NAMES, thorough=True, not_in={"single": "`options`."})
def test_each_option_on_several_ranks(tiny, part=1, parts=1):
    """On several ranks too, it trains and evaluates with each of its own options."""
    runs = Runs(tiny)
    found = runs.search()
    own = [one for one in settings_of(runs, part, parts) if one.name not in table.GENERAL]

    found.cover(search.singles(one for one in own if not one.known.slow))

    runs.finish(found)


@contract("options-resumed", exempt=EXEMPT["resuming"], **THOROUGH)
def test_each_option_when_resumed(tiny):
    """With each option, a run that is resumed after its first step goes on to its end."""
    runs = Runs(tiny)
    saving = {"save_strategy": "steps", "save_steps": 1}
    left_out = (*FORMS, *saving, "num_train_epochs", "logging_steps")
    left_out += ("dataloader_drop_last",)  # Beside a filter of long rows, it can leave no batch.

    def resumes(row):
        options = {**runs.catalogue.options(row), **saving}
        with runs.apart():
            first = runs.trainer(**options)
            first.train()
        with runs.apart():
            resumed = runs.trainer(**options)
            resumed.train(resume_from_checkpoint=f"{first.args.output_dir}/checkpoint-1")
            runs.finite_logs(resumed)

    settings = runs.settings(lambda name: name not in left_out and name != "loss_type")
    found = runs.search(resumes)
    found.cover(search.singles(runs.working_alone(settings)))

    runs.finish(found)


@contract("option-pairs", needs=[search.PairsLibrary()], **THOROUGH)
def test_pairs(tiny):
    """It trains and evaluates with any two options, but for its kinds of loss."""
    runs = Runs(tiny)
    settings = runs.working_alone(runs.settings(lambda name: name != "loss_type"))
    found = runs.search()

    found.cover(search.pairs(settings, settings), search.rows_of_all_pairs(settings))

    runs.finish(found)


@contract("loss-pairs", needs=[Option("loss_type")], **THOROUGH)
def test_pairs_with_losses(tiny):
    """It trains and evaluates with each kind of loss beside each other option."""
    runs = Runs(tiny)
    settings = runs.settings()
    others = runs.working_alone(one for one in settings if one.name != "loss_type")
    found = runs.search()

    found.cover(search.pairs([one for one in settings if one.name == "loss_type"], others))

    runs.finish(found)


@in_parts("option-effects", 6, trainers=MOST_OPTIONS, thorough=True, not_in=ONE_PROCESS)
@in_parts("option-effects", 3, trainers=OTHERS, thorough=True, not_in=ONE_PROCESS)
def test_effects(tiny, part=1, parts=1):
    """An option that is set has its effect, and one for speed or memory leaves the update."""
    runs = Runs(tiny)
    settings = settings_of(runs, part, parts)
    found = runs.search(lambda row: [effects.check(runs, one) for one in row])

    found.cover([], search.singles(settings))

    demanded = (table.UPDATE, table.OUTPUT, table.NEUTRAL)
    exempt = [one for one in settings if one.known.effect not in demanded]
    note_untried(tiny, {f"the effect of {one.name}": one.known.effect for one in exempt})
    runs.finish(found)


@contract("neutral-options", **THOROUGH)
def test_neutral_beside_others(tiny):
    """Beside any other option too, the options for speed or memory leave the update unchanged."""
    runs = Runs(tiny)
    # bf16 rounds too coarsely, and NEFTune draws its noise by the shape of a batch.
    left_out = ["bf16", "neftune_noise_alpha", "evaluate_first"]
    # In a row with the others, these leave too small an update to compare, or none.
    left_out += ["warmup_steps", "warmup_ratio", "max_grad_norm"]
    settings = runs.settings(lambda name: name not in left_out)
    unchanged = functools.partial(effects.unchanged_by_neutral, runs)
    neutral = [one for one in settings if one.known.effect == table.NEUTRAL]
    others = [one for one in settings if one.known.effect == table.UPDATE or one.name in FORMS]
    neutral, others = (runs.working_alone(some, unchanged) for some in (neutral, others))
    found = runs.search(unchanged)

    found.cover(search.pairs(neutral, others))

    runs.finish(found)
