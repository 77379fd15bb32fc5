"""The trainers that cases cover. `kit/builders.py` says what each needs in order to train."""

from __future__ import annotations

from typing import NamedTuple

from trl_compat.model.ranges import Ranges


class TrainerInfo(NamedTuple):
    #: Its classes are this followed by `Trainer` and `Config`.
    stem: str
    #: The releases that have it.
    releases: Ranges
    #: It samples its own completions.
    online: bool = False
    #: Few people use it. A contract covers it only by asking, and a default run tries the basics.
    rare: bool = False


TRAINERS = {
    "sft": TrainerInfo("SFT", Ranges("trl>=0.4.2")),
    "dpo": TrainerInfo("DPO", Ranges("trl>=0.5")),
    "kto": TrainerInfo("KTO", Ranges("trl>=0.8")),
    "orpo": TrainerInfo("ORPO", Ranges("trl>=0.8.2")),
    "cpo": TrainerInfo("CPO", Ranges("trl>=0.8.2")),
    "reward": TrainerInfo("Reward", Ranges("trl>=0.4.2")),
    "online-dpo": TrainerInfo("OnlineDPO", Ranges("trl>=0.10"), online=True),
    # Before 0.9.2, `PPOTrainer` was a loop that the user steps by hand, which no case covers.
    "ppo": TrainerInfo("PPO", Ranges("trl>=0.9.2,<1.13"), online=True),
    "rloo": TrainerInfo("RLOO", Ranges("trl>=0.9.2"), online=True),
    "grpo": TrainerInfo("GRPO", Ranges("trl>=0.14"), online=True),
    # It also samples, for a share of its batches, but takes whole conversations and no reward.
    "gkd": TrainerInfo("GKD", Ranges("trl>=0.11"), rare=True),
    "bco": TrainerInfo("BCO", Ranges("trl>=0.10,<1.14"), rare=True),
    "prm": TrainerInfo("PRM", Ranges("trl>=0.13,<1.14"), rare=True),
    "xpo": TrainerInfo("XPO", Ranges("trl>=0.11,<1.14"), online=True, rare=True),
    "nash-md": TrainerInfo("NashMD", Ranges("trl>=0.11,<1.14"), online=True, rare=True),
}
NAMES = tuple(TRAINERS)
ONLINE = tuple(name for name, trainer in TRAINERS.items() if trainer.online)
OFFLINE = tuple(name for name in NAMES if name not in ONLINE)
COMMON = tuple(name for name, trainer in TRAINERS.items() if not trainer.rare)

_EXPERIMENTAL = "It is experimental, and trl may change or remove it in any release."
_SERVER = "It needs a vLLM server, and so a GPU."
#: The other trainers of the newest trl, by module and class, and why no case covers them.
NOT_COVERED = {
    "trl.trainer.async_grpo_trainer:AsyncGRPOTrainer": _SERVER,
    "trl.trainer.distillation_trainer:DistillationTrainer": (
        "It became stable in trl 1.10, and has no builder yet. GKD's cases do not run its code."
    ),
    "trl.experimental.async_distillation.async_distillation_trainer:AsyncDistillationTrainer": (
        _SERVER
    ),
    "trl.experimental.bema_for_ref_model.dpo_trainer:DPOTrainer": (
        "It is DPO's trainer with another handler of callbacks."
    ),
    "trl.experimental.gmpo.gmpo_trainer:GMPOTrainer": "It is GRPO's trainer with another loss.",
    "trl.experimental.gold.gold_trainer:GOLDTrainer": _EXPERIMENTAL,
    "trl.experimental.iw_opd.iw_opd_trainer:IWOPDTrainer": _EXPERIMENTAL,
    "trl.experimental.sdft.sdft_trainer:SDFTTrainer": _EXPERIMENTAL,
    "trl.experimental.sdpo.sdpo_trainer:SDPOTrainer": _EXPERIMENTAL,
    "trl.experimental.server_distillation.server_distillation_trainer:ServerDistillationTrainer": (
        _SERVER
    ),
}
