"""Any trainer counts steps and epochs rightly when an epoch is no whole number of updates.

Each case here has 8 batches an epoch on each rank, and accumulates 3 batches to an update.
"""

import math
from collections import Counter

from trl_compat.kit import ALL, Versions, contract, invariants, since
from trl_compat.kit.builders import own_loop
from trl_compat.kit.exemptions import EXEMPT
from trl_compat.kit.models import BOS, TOKENS

BATCHES, ACCUMULATION = 8, 3
RESUMING = {"exempt": EXEMPT["resuming"], "needs_of": since("resuming", rloo="0.22")}


def with_a_remainder(tiny, **options):
    rows = BATCHES * 2 * tiny.ranks.count // places_of_a_row(tiny)
    if own_loop(tiny.case.trainer):
        options["model"] = never_sampling_padding(tiny.model())
    return tiny.trainer(
        train_dataset=tiny.dataset(rows), gradient_accumulation_steps=ACCUMULATION, **options
    )


def never_sampling_padding(model):
    """A trained model never does. PPO's loss is 0/0 if all answers begin with the pad token."""

    def rule_out(_module, _inputs, logits):
        logits[..., model.config.pad_token_id] = -100

    model.lm_head.register_forward_hook(rule_out)
    return model


def places_of_a_row(tiny):
    """How many of a batch's two samples come from one row of the dataset."""
    if tiny.case.trainer == "grpo":
        return 1 if Versions("trl>=0.15", lacks="repeated prompts").unmet("grpo") else 2
    return 2 if tiny.case.trainer == "rloo" else 1


def batches_an_epoch(tiny):
    """PPO, RLOO and GRPO sample for whole updates, and by design leave out the rows left over."""
    name = tiny.case.trainer
    whole = name in ("ppo", "rloo") or (
        name == "grpo" and not Versions("trl>=0.16", lacks="whole updates").unmet(name)
    )
    return BATCHES - BATCHES % ACCUMULATION if whole else BATCHES


def steps_an_epoch(tiny):
    return math.ceil(batches_an_epoch(tiny) / ACCUMULATION)


def prompts_fed(tiny, trainer):
    """The prompt of each sequence that this rank has trained on. No two rows share a prompt."""
    words = [[TOKENS[id] for id in row.ids if id != BOS] for row in tiny.fed(trainer)]
    return [" ".join(sequence[: sequence.index("are")]) for sequence in words]


@contract("max-steps", trainers=ALL)
def test_takes_max_steps(tiny):
    """It takes `max_steps` steps, however many epochs that needs."""
    trainer = tiny.train(with_a_remainder(tiny, max_steps=9))

    invariants.equal("it takes the steps that were asked for", len(tiny.losses(trainer)), 9)


@contract("whole-epochs", trainers=ALL)
def test_trains_whole_epochs(tiny):
    """It trains for `num_train_epochs` epochs, and on each row once in each of them."""
    name, steps = tiny.case.trainer, 2 * steps_an_epoch(tiny)
    # A trainer with its own loop counts episodes, which the kit works out from the steps.
    length = {"max_steps": steps} if own_loop(name) else {"max_steps": -1, "num_train_epochs": 2}

    trainer = tiny.train(with_a_remainder(tiny, **length))

    once = ("sft", "kto", "ppo", "gkd", "bco", "prm", "nash-md")
    copies = 1 if name in once else 2  # Both answers, or two samples.
    rows = batches_an_epoch(tiny) * 2 * tiny.ranks.count // places_of_a_row(tiny)
    share = rows * copies // tiny.ranks.count
    by_rank = tiny.ranks.gather(prompts_fed(tiny, trainer))
    for part in (slice(share), slice(share, None)):
        times_fed = Counter(prompt for fed in by_rank for prompt in fed[part])
        invariants.equal(
            "an epoch trains on each row once", sorted(times_fed.values()), [copies] * rows
        )
    invariants.equal("it takes the steps that were asked for", len(tiny.losses(trainer)), steps)
    if not own_loop(name):
        reached = (trainer.state.epoch, trainer.state.max_steps)
        invariants.equal("it ends where it planned to", reached, (2, steps))


@contract("resume-mid-epoch", trainers=ALL, **RESUMING, saving="steps")
@contract("resume-epoch-end", trainers=ALL, **RESUMING, saving="epoch")
def test_resumes(tiny, saving="steps"):
    """Resumed under accumulation with a remainder, it goes on as the unbroken run does."""
    import transformers

    class Checkpoints(transformers.TrainerCallback):
        def on_save(self, args, state, control, **kwargs):
            saved.append((f"{args.output_dir}/checkpoint-{state.global_step}", len(fed(unbroken))))

    def fed(trainer):
        return [row.ids for row in tiny.fed(trainer)]

    # Momentum and a falling rate, so that the optimizer's and the scheduler's states matter.
    options = {"max_steps": -1, "num_train_epochs": 3, "lr_scheduler_type": "linear"}
    options |= {"optim": "adamw_torch", "max_grad_norm": 0.0}
    when = {"save_strategy": saving, "save_steps": steps_an_epoch(tiny) + 1}
    saved = []
    unbroken = with_a_remainder(tiny, callbacks=[Checkpoints()], **when, **options)
    tiny.train(unbroken)
    checkpoint, rows_before = saved[0]
    resumed = with_a_remainder(tiny, **options)

    resumed.train(resume_from_checkpoint=checkpoint)

    seen, expected = tiny.ranks.gather(fed(resumed)), tiny.ranks.gather(fed(unbroken)[rows_before:])
    invariants.equal("a resumed run sees the same rows", seen, expected)
    steps = [(run.state.global_step, run.state.epoch) for run in (resumed, unbroken)]
    invariants.equal("a resumed run ends at the same step", *steps)
    ends, should = tiny.update(resumed), tiny.update(unbroken)
    invariants.close("a resumed run ends with the same weights", ends, should, 1e-5)
