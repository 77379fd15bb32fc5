"""The trainers' logging methods refuse the `start_time` that Trainer passes from transformers 4.47.

It is left out, which costs only the tokens a second that later releases can log. OnlineDPO's method
also evaluates and saves, by calls that have changed too, so it now leaves those to Trainer's.
Needless from trl 0.13.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._fix import Fix
from trl_compat.fixes._homes import PREFERENCE, in_trl_trainer, on_each


def _log(original: Callable[..., Any], trainer: Any, logs: Any, start_time: Any = None) -> Any:
    return original(trainer, logs)


def _log_save_evaluate(
    original: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any
) -> Any:
    from transformers import Trainer

    if len(args) <= 6:  # Called as it expects.
        return original(trainer, *args, **kwargs)
    evaluate, save = trainer.control.should_evaluate, trainer.control.should_save
    trainer.control.should_evaluate = trainer.control.should_save = False
    original(trainer, *args[:6])
    trainer.control.should_evaluate, trainer.control.should_save = evaluate, save
    trainer.control.should_log = False
    return Trainer._maybe_log_save_evaluate(trainer, *args, **kwargs)


FIX = Fix(
    "dpo-log-start-time",
    when="trl<0.13 transformers>=4.47",
    wraps=(
        *on_each(PREFERENCE, "log", _log, takes=("logs",)),
        *on_each(
            in_trl_trainer("OnlineDPO"),
            "_maybe_log_save_evaluate",
            _log_save_evaluate,
            takes=("tr_loss", "ignore_keys_for_eval"),
        ),
    ),
)
