"""The import path of each trainer, by trl release."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from trl_compat.fixes._engine.fix import Wrap

SFT = "trl.trainer.sft_trainer:SFTTrainer"
DPO = "trl.trainer.dpo_trainer:DPOTrainer"
GRPO = "trl.trainer.grpo_trainer:GRPOTrainer"
RLOO = "trl.trainer.rloo_trainer:RLOOTrainer"
ONLINE_DPO = {
    "trl<0.26": "trl.trainer.online_dpo_trainer:OnlineDPOTrainer",
    "trl>=0.26": "trl.experimental.online_dpo.online_dpo_trainer:OnlineDPOTrainer",
}
PPO = {
    "trl<0.12": "trl.trainer.ppov2_trainer:PPOv2Trainer",
    "trl>=0.12,<0.26": "trl.trainer.ppo_trainer:PPOTrainer",
    "trl>=0.26": "trl.experimental.ppo.ppo_trainer:PPOTrainer",
}


def on_trainer(
    homes: Mapping[str, str], method: str, wrapper: Callable[..., Any], **shape: Any
) -> tuple[Wrap, ...]:
    return tuple(
        Wrap(f"{home}.{method}", wrapper, when=when, **shape) for when, home in homes.items()
    )


def in_trl_trainer(*stems: str) -> tuple[str, ...]:
    """Their paths under `trl.trainer`. A wrap is never installed if its release lacks the path."""
    files = {"OnlineDPO": "online_dpo", "NashMD": "nash_md"}
    return tuple(f"trl.trainer.{files.get(s, s.lower())}_trainer:{s}Trainer" for s in stems)


#: The preference trainers, which began as copies of DPOTrainer.
PREFERENCE = in_trl_trainer("DPO", "KTO", "ORPO", "CPO", "BCO")


def on_each(
    homes: Iterable[str], method: str, wrapper: Callable[..., Any], **shape: Any
) -> tuple[Wrap, ...]:
    return tuple(Wrap(f"{home}.{method}", wrapper, **shape) for home in homes)
