# /// script
# requires-python = "==3.11.*"
# dependencies = ["accelerate==1.16.0", "transformers==5.27.0", "torch==2.15.0"]
# ///
"""Under DDP, `evaluate()` before `train()` makes each rank train a model of its own.

What happens: the model is never wrapped in DistributedDataParallel, so no gradient is shared and
the saved model has seen only rank 0's rows. Nothing raises.
Expected: the ranks end with the same weights, as they do without the evaluation.
Cause: `Trainer.evaluation_loop` calls `Accelerator.prepare_model` (accelerate/accelerator.py) with
`evaluation_mode=True`. That skips DDP, yet sets `_is_accelerate_prepared` on the model. When
`train()` prepares it again, the guard against double wrapping returns it as it is.
Since: accelerate 1.14.0.

    torchrun --nproc-per-node 2 ddp_evaluate_first.py            # fails
    torchrun --nproc-per-node 2 ddp_evaluate_first.py --control  # no evaluation: passes
"""

import sys
import tempfile

import torch
import torch.distributed as dist
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def main(folder: str, evaluate_first: bool) -> None:
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=16, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = GPT2LMHeadModel(config)
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(16, (8, 6))]
    args = TrainingArguments(
        folder,
        use_cpu=True,
        ddp_backend="gloo",
        max_steps=2,
        per_device_train_batch_size=2,
        learning_rate=0.01,
        save_strategy="no",
    )
    assert args.world_size == 2, "Start this with torchrun --nproc-per-node 2."
    trainer = Trainer(model, args, train_dataset=rows, eval_dataset=rows)

    if evaluate_first:
        trainer.evaluate()
    trainer.train()

    mine = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    weights = [torch.empty_like(mine) for _ in range(2)]
    dist.all_gather(weights, mine)
    dist.destroy_process_group()
    gap = float((weights[0] - weights[1]).abs().max())
    assert gap == 0, (
        "The ranks hold different weights.\n"
        "expected: a DistributedDataParallel was trained, and the largest difference is 0\n"
        f"observed: a {type(trainer.model_wrapped).__name__} was trained, and it is {gap:.3f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, evaluate_first="--control" not in sys.argv)
