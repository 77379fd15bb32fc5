"""Changes each library for the rehearsal, at the moment when the job imports it."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError
from typing import Any

from trl_compat.fixes._engine.imports import ImportWatcher
from trl_compat.rehearsal import (
    arguments,
    crashes,
    data,
    deepspeed_config,
    file_functions,
    files,
    gpu,
    hub,
    launchers,
    models,
    session,
    sharding,
    shrinking,
    training,
    weights,
)
from trl_compat.rehearsal.wrapping import wrap


def install() -> None:
    launchers.restart_if_run_as_module()
    request = session.request()
    random.seed(0)
    file_functions.install()
    crashes.install()
    if request["variant"] != "stock":
        from trl_compat.worker import variants

        variants.turn_on(request["variant"], request["fixes"])
    sharding.DeepSpeedImporter().install()
    watcher = ImportWatcher()
    for module, change in _CHANGES.items():
        watcher.when_imported(module, change)


def _torch(torch: Any) -> None:
    torch.manual_seed(0)
    gpu.install(torch)
    files.redirect(torch, "save", "f", files.for_writing)


def _writes_to_first(original: Any, *args: Any, **kwargs: Any) -> Any:
    """For a native function, which has no signature to look its path up in."""
    kept = args[:1] in ((), (":memory:",))
    return original(*(args if kept else (files.for_writing(args[0]), *args[1:])), **kwargs)


def _save_tokenizer(original: Any, tokenizer: Any, path: str, *args: Any, **kwargs: Any) -> Any:
    return original(tokenizer, files.for_writing(path), *args, **kwargs)


def _adapted_layers(original: Any, config: Any) -> None:
    if isinstance(layers := config.layers_to_transform, (int, list)):
        named = layers if isinstance(layers, list) else [layers]
        config.layers_to_transform = sorted({layer % shrinking.LAYERS for layer in named})
    original(config)


def _safetensors(module: Any) -> None:
    files.redirect(module, "save_file", "filename", files.for_writing)
    files.redirect(module, "load_file", "filename", files.for_reading)


def _saved_and_loaded(
    name: str, path: str = "pretrained_model_name_or_path"
) -> Callable[..., None]:
    def change(module: Any) -> None:
        cls = getattr(module, name)
        files.redirect(cls, "save_pretrained", "save_directory", files.for_writing)
        files.redirect(cls, "from_pretrained", path, files.for_loading)
        wrap(cls, "push_to_hub", hub.not_sent)

    return change


def _tokenizer(module: Any) -> None:
    def load(original: Any, *args: Any, **kwargs: Any) -> Any:
        training.tokenizers.append(original(*args, **kwargs))
        return training.tokenizers[-1]

    _saved_and_loaded("PreTrainedTokenizerBase")(module)
    wrap(module.PreTrainedTokenizerBase, "from_pretrained", load)


def _model(module: Any) -> None:
    models.install(module)
    wrap(module.PreTrainedModel, "push_to_hub", hub.not_sent)


def _trainer(module: Any) -> None:
    training.install(module)
    wrap(module.Trainer, "push_to_hub", hub.not_sent)


def _peft(module: Any) -> None:
    _saved_and_loaded("PeftModel", "model_id")(module)
    wrap(module, "load_peft_weights", models.skip_adapter_weights)


def _datasets(module: Any) -> None:
    data.install(module)
    for name in ("Dataset", "DatasetDict", "IterableDataset"):
        wrap(getattr(module, name), "push_to_hub", hub.not_sent)


def _check_quantisation(original: Any, config: Any) -> None:
    """bitsandbytes need not be installed until a model is loaded with the config."""
    with contextlib.suppress(PackageNotFoundError):
        original(config)


def _wandb(original: Any, *args: Any, **options: Any) -> Any:
    session.not_tested(session.NO_TRACKERS)
    return original(*args, **{**options, "mode": "disabled"})


_CHANGES: dict[str, Callable[[Any], None]] = {
    "numpy.random": lambda module: module.seed(0),
    "torch": _torch,
    "torch.distributed.run": lambda module: wrap(module, "run", launchers.torchrun),
    "accelerate.commands.launch": lambda m: wrap(m, "launch_command", launchers.accelerate),
    "accelerate.state": sharding.install,
    "accelerate.utils.dataclasses": lambda module: wrap(
        module.FullyShardedDataParallelPlugin, "__post_init__", sharding.fit_fsdp
    ),
    "accelerate.utils.deepspeed": lambda module: wrap(
        module.HfDeepSpeedConfig, "__init__", deepspeed_config.fit
    ),
    "transformers.integrations.deepspeed": lambda module: wrap(
        module.HfTrainerDeepSpeedConfig, "trainer_config_process", deepspeed_config.fit_to_arguments
    ),
    "deepspeed.runtime.engine": lambda module: wrap(
        module.DeepSpeedEngine, "__init__", weights.before_wrapping
    ),
    "torch.distributed.fsdp.fully_sharded_data_parallel": lambda module: wrap(
        module.FullyShardedDataParallel, "__init__", weights.before_wrapping
    ),
    "safetensors.torch": _safetensors,
    "huggingface_hub.hf_api": hub.block_writing,
    "huggingface_hub.file_download": lambda m: wrap(m, "hf_hub_download", hub.download),
    "huggingface_hub._snapshot_download": lambda m: wrap(m, "snapshot_download", hub.snapshot),
    "pyarrow.parquet.core": lambda m: files.redirect(
        m.ParquetWriter, "__init__", "where", files.for_writing
    ),
    "sqlite3": lambda module: wrap(module, "connect", _writes_to_first),
    "tokenizers": lambda module: wrap(module.Tokenizer, "save", _save_tokenizer),
    "datasets": _datasets,
    "transformers.utils.hub": lambda module: files.redirect(
        module, "cached_file", "path_or_repo_id", files.reached_checkpoint
    ),
    "transformers.modeling_utils": _model,
    "transformers.processing_utils": _saved_and_loaded("ProcessorMixin"),
    "transformers.tokenization_utils_base": _tokenizer,
    "transformers.trainer": _trainer,
    "transformers.training_args": arguments.install,
    "transformers.utils.quantization_config": lambda module: wrap(
        module.BitsAndBytesConfig, "post_init", _check_quantisation
    ),
    "peft.tuners.lora.config": lambda m: wrap(m.LoraConfig, "__post_init__", _adapted_layers),
    "peft.peft_model": _peft,
    "wandb": lambda module: wrap(module, "init", _wandb),
    "mlflow": lambda module: wrap(module, "set_tracking_uri", lambda *_, **__: None),
}
