"""What any trainer saves loads back, and a run resumed from it goes on as if unbroken."""

from pathlib import Path

from trl_compat.kit import ALL, PLAIN_SGD, contract, invariants, since
from trl_compat.kit.exemptions import EXEMPT

CHECKPOINTS = since("saving checkpoints", ppo="0.10", rloo="0.10")
RESUMING = {"exempt": EXEMPT["resuming"], "needs_of": since("resuming", rloo="0.22")}
#: Sampling draws on torch's generator, which a checkpoint holds, so it repeats too.
NOISE = 1e-5


@contract("saves", trainers=ALL, needs_of=CHECKPOINTS)
def test_saves(tiny):
    """A checkpoint and the final model both load back to the same outputs."""
    trainer = tiny.train(tiny.trainer(save_strategy="steps", save_steps=2))

    trainer.save_model(str(tiny.folder / "final"))

    def loads_back(folder):
        saved = tiny.outputs(tiny.load(trainer, folder))
        trained = tiny.outputs(tiny.policy(trainer))
        invariants.close("a saved model gives the same outputs", saved, trained, NOISE)

    loads_back(tiny.folder / "final")
    invariants.equal("a checkpoint's number counts the steps", trainer.state.global_step, 2)
    loads_back(Path(trainer.args.output_dir, "checkpoint-2"))


@contract("resume", trainers=ALL, **RESUMING, stop=1)
@contract("resume-later-epoch", trainers=ALL, **RESUMING, stop=4)
def test_resumes(tiny, stop=1):
    """A run resumed from a checkpoint sees the same rows and ends as the unbroken run does."""
    per_step = 2 * tiny.ranks.count // tiny.samples_a_prompt
    # Three steps an epoch, and momentum, so that the optimizer's state matters.
    options = {"train_dataset": tiny.dataset(3 * per_step), "max_steps": stop + 2}
    options |= {**PLAIN_SGD, "optim": "adamw_torch", "learning_rate": 0.01}
    unbroken = tiny.train(tiny.trainer(save_strategy="steps", save_steps=stop, **options))
    resumed = tiny.trainer(**options)

    resumed.train(resume_from_checkpoint=f"{unbroken.args.output_dir}/checkpoint-{stop}")

    rows = [row.ids for row in tiny.fed(unbroken)]
    after_the_stop = rows[len(rows) * stop // (stop + 2) :]
    seen = [row.ids for row in tiny.fed(resumed)]
    invariants.equal("a resumed run sees the same rows", seen, after_the_stop)
    ends, should = tiny.update(resumed), tiny.update(unbroken)
    invariants.close("a resumed run ends with the same weights", ends, should, NOISE)
