"""Has `from_pretrained` load a small checkpoint, made from the real config, with seeded weights.

The real `from_pretrained` reads that checkpoint, so the dtype and the class are the stack's choice.
"""

from __future__ import annotations

import contextlib
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trl_compat.kit import engines
from trl_compat.rehearsal import files, quantising, session, sharding, shrinking
from trl_compat.rehearsal.wrapping import wrap

#: Outside the embeddings. A model with more has sizes that `shrinking` does not know.
_MOST_PARAMETERS = 20_000_000
_HUB_OPTIONS = ("cache_dir", "revision", "token", "local_files_only", "subfolder")
_FILE_OPTIONS = ("use_safetensors", "variant", "gguf_file", "adapter_kwargs", "_commit_hash")
_PLACEMENT = "A device map. The model was on the CPU."
_GPU_OPTIONS = {
    **dict.fromkeys(("device_map", "max_memory", "offload_folder", "tp_plan"), _PLACEMENT),
    "use_flash_attention_2": "Flash attention. The model's default attention stood in.",
    "use_kernels": "GPU kernels from the Hub.",
}


def install(modeling_utils: Any) -> None:
    model = modeling_utils.PreTrainedModel
    wrap(model, "from_pretrained", _from_pretrained)
    wrap(model, "resize_token_embeddings", _resize)
    wrap(model, "_from_config", _from_config)
    files.redirect(model, "save_pretrained", "save_directory", files.for_writing)


def _from_pretrained(
    original: Any, cls: Any, pretrained_model_name_or_path: Any, *args: Any, **options: Any
) -> Any:
    import torch

    name = pretrained_model_name_or_path
    _drop_gpu_options(options)
    sharding.load_on_every_rank()
    saved = files.for_loading(name)
    if name and _has_weights(saved):  # The job saved it, so it is small.
        quantising.fit(options)
        return _in_float32(original(cls, saved, *args, **options))

    hub = {key: options.pop(key) for key in _HUB_OPTIONS if key in options}
    config = options.pop("config", None)
    if hasattr(config, "model_type"):
        options["config"] = config = _small(config, name)
    else:
        config = _small(cls.config_class.from_pretrained(config or name, **hub), name)
    quantising.fit(options, vars(config).pop("quantization_config", None))
    kept = {
        k: v for k, v in options.items() if not (shrinking.is_replaced(k) or k in _FILE_OPTIONS)
    }
    folder = Path(tempfile.mkdtemp())
    with _or_cannot_shrink(name), _outside_zero3():
        _write_checkpoint(cls, config, folder, options)
    _copy_generation_config(name, hub, folder)
    loaded = _in_float32(original(cls, str(folder), *args, **kept))
    model = loaded[0] if isinstance(loaded, tuple) else loaded
    # Trainers load the tokenizer and the reference model by this name.
    model.name_or_path = model.config._name_or_path = str(name)
    torch.manual_seed(0)  # Releases draw different amounts of random numbers while they load.
    return loaded


def _in_float32(loaded: Any) -> Any:
    quantising.compute_in_float32(loaded[0] if isinstance(loaded, tuple) else loaded)
    return loaded


@contextlib.contextmanager
def _outside_zero3() -> Iterator[None]:
    """Under ZeRO-3, transformers splits up the parts of a model as it builds them."""
    integration = sys.modules.get("transformers.integrations.deepspeed")
    values, name = vars(integration) if integration else {}, "_hf_deepspeed_config_weak_ref"
    config, values[name] = values.get(name), None
    try:
        yield
    finally:
        values[name] = config


def _has_weights(folder: Any) -> bool:
    names = files.names_in(str(folder)) if files.is_temporary(folder) else []
    return any(name.endswith((".safetensors", ".bin")) for name in names)


def _resize(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Releases draw the rows of new tokens in different ways."""
    weight = model.get_input_embeddings().weight
    old = getattr(weight, "ds_shape", weight.shape)[0]
    resized = original(model, *args, **kwargs)
    for layer in filter(None, (model.get_input_embeddings(), model.get_output_embeddings())):
        with engines.gathered(layer, to_change=True):
            layer.weight.data[old:] = seeded("new tokens", layer.weight.data[old:])
    return resized


def _from_config(original: Any, cls: Any, config: Any, **options: Any) -> Any:
    _drop_gpu_options(options)
    small = shrinking.shrunk(config)
    # A model of several parts builds them from configs that are small already, and shares those.
    return original(cls, config if small.to_dict() == config.to_dict() else small, **options)


def _drop_gpu_options(options: dict[str, Any]) -> None:
    for option, what in _GPU_OPTIONS.items():
        if options.pop(option, None) not in (None, False):
            session.not_tested(what)
    if options.get("attn_implementation") not in (None, "eager", "sdpa"):
        session.not_tested(_GPU_OPTIONS["use_flash_attention_2"])
        del options["attn_implementation"]


def _small(config: Any, name: Any) -> Any:
    with _or_cannot_shrink(name):
        small = shrinking.shrunk(config)
    if getattr(small, "_attn_implementation", None) not in (None, "eager", "sdpa"):
        session.not_tested(_GPU_OPTIONS["use_flash_attention_2"])
        small._attn_implementation = None
    return small


@contextlib.contextmanager
def _or_cannot_shrink(name: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problem = f"The model {name} cannot be shrunk. {type(error).__name__}: {error}"
        session.emit("unable", why=problem)
        raise session.CannotRehearseError(problem) from error


def _write_checkpoint(cls: Any, config: Any, folder: Path, options: dict[str, Any]) -> None:
    import safetensors.torch
    import torch

    config = shrinking.shrunk(config)  # A copy, since building a model changes its config.
    for option in ("num_labels", "id2label"):
        if options.get(option):
            setattr(config, option, options[option])
    stored = vars(config).get("dtype") or vars(config).get("torch_dtype")
    stored = getattr(torch, stored, None) if isinstance(stored, str) else stored
    with torch.device("meta"):
        _check_size(cls(config))
    model = cls(config).float().eval()
    if model.main_input_name == "input_ids":
        ids = torch.tensor([[3, 4, 5]])
        with torch.no_grad():
            model(
                input_ids=ids, **({"decoder_input_ids": ids} if config.is_encoder_decoder else {})
            )
    model.should_save_on_this_rank = lambda *_: True  # Each rank writes its own.
    model.to(stored or torch.float32).save_pretrained(str(folder))
    # By the names in the file: those in memory change between releases, as experts' do.
    file = str(folder / "model.safetensors")
    embedding = model.get_input_embeddings().weight.shape
    tensors = {
        # Of tied weights, releases store different names.
        name: seeded("embedding" if tensor.shape == embedding else name, tensor)
        for name, tensor in safetensors.torch.load_file(file).items()
    }
    safetensors.torch.save_file(tensors, f"{file}.new", {"format": "pt"})
    Path(f"{file}.new").replace(file)


def _check_size(model: Any) -> None:
    embedding = model.get_input_embeddings().weight.shape
    sizes = {n: w.numel() for n, w in model.named_parameters() if w.shape != embedding}
    if sum(sizes.values()) > _MOST_PARAMETERS:
        largest = max(sizes, key=sizes.__getitem__)
        raise ValueError(f"{sum(sizes.values()):,} parameters are left, most in {largest}.")


def seeded(name: str, like: Any) -> Any:
    """Values that depend on the name alone, and that bfloat16 holds exactly. Vectors are kept."""
    import numpy as np
    import torch

    if like.ndim < 2 or not like.is_floating_point():
        return like
    random = np.random.RandomState(zlib.crc32(name.encode()))
    steps = random.randint(-32, 33, tuple(like.shape), dtype=np.int8)
    return torch.from_numpy(steps).to(like.dtype) / 128


def _copy_generation_config(name: Any, hub: dict[str, Any], folder: Path) -> None:
    from transformers.utils import cached_file

    with contextlib.suppress(OSError):  # Many models have none.
        if file := cached_file(name, "generation_config.json", **hub):
            shutil.copyfile(file, folder / "generation_config.json")


def skip_adapter_weights(original: Any, model_id: Any, *args: Any, **kwargs: Any) -> Any:
    """For peft's `load_peft_weights`. A real adapter does not fit the small model."""
    saved = files.for_loading(model_id)
    if _has_weights(saved):
        return original(saved, *args, **kwargs)
    session.not_tested("The weights of your adapter. A new one with its config stood in.")
    return {}
