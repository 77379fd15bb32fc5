"""OnlineDPOTrainer has no evaluation step, so raw prompts reach the model.

The trainer generates and scores completions only in its training step. Evaluation falls to
Trainer's own step, which hands the model a batch of text. Any `eval_strategy` crashes the run at
its first evaluation, and with it early stopping and `load_best_model_at_end`.
"""

import math

from trl_compat.kit import Raises, repro

IN_EVALUATION = ("evaluation_loop", "prediction_step")


@repro(
    "online-dpo-eval",
    report="huggingface/trl#2464",
    trainer="online-dpo",
    also=["xpo", "nash-md"],
    signature=Raises(ValueError, "input_ids or inputs_embeds", at=IN_EVALUATION)
    | Raises(ValueError, "both input_ids and inputs_embeds", at=IN_EVALUATION)
    | Raises(TypeError, "unexpected keyword argument 'prompt'", at=IN_EVALUATION),
    control={"eval_strategy": "no"},
)
def test_evaluates_while_training(tiny, eval_strategy="steps"):
    trainer = tiny.trainer(eval_dataset=tiny.dataset(5), eval_strategy=eval_strategy, eval_steps=1)

    trainer.train()

    losses = tiny.logged(trainer, "eval_loss")
    assert len(losses) == (2 if eval_strategy == "steps" else 0)
    assert all(map(math.isfinite, losses))
