"""Has DPO and KTO write precomputed log-probabilities where each rank then looks for them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trl_compat.fixes._homes import DPO, on_trainer
from trl_compat.fixes._shadow import shadowed

_KTO = {
    "trl<1.8": "trl.experimental.kto.kto_trainer:KTOTrainer",
    "trl>=1.8": "trl.trainer.kto_trainer:KTOTrainer",
}


def _precompute(
    original: Callable[..., Any], trainer: Any, dataset: Any, *args: Any, **kwargs: Any
) -> Any:
    import datasets

    if not isinstance(dataset, datasets.Dataset) or (
        dataset.cache_files and datasets.is_caching_enabled()
    ):
        return original(trainer, dataset, *args, **kwargs)
    # Such a dataset names a new file each time that it is asked, in this process's own folder.
    file = dataset._get_cache_file_path("")
    pinned = copy.copy(dataset)
    pinned._get_cache_file_path = functools.partial(_always, file)
    pinned.map = functools.partial(dataset.map, cache_file_name=file)
    accelerator, wait = trainer.accelerator, trainer.accelerator.wait_for_everyone

    def hand_over_and_wait() -> None:
        _copy_from_rank_0(Path(file), accelerator.is_main_process)
        wait()

    with shadowed(accelerator, "wait_for_everyone", hand_over_and_wait):
        return original(trainer, pinned, *args, **kwargs)


def _always(file: str, fingerprint: str) -> str:
    return file


def _copy_from_rank_0(file: Path, on_rank_0: bool) -> None:
    """It holds a few bytes a row. The ranks may be on machines that share no folder."""
    from accelerate.utils import broadcast_object_list

    [content] = broadcast_object_list([file.read_bytes() if on_rank_0 and file.exists() else None])
    if content is not None and not on_rank_0:
        file.write_bytes(content)


WRAPS = tuple(
    wrap
    for homes in ({"trl>=1.6": DPO}, _KTO)
    for wrap in on_trainer(homes, "_precompute_ref_logps", _precompute, takes=("dataset",))
)
