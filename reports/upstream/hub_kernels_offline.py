# /// script
# requires-python = "==3.11.*"
# dependencies = ["transformers==5.27.1", "kernels==0.19.1", "torch==2.15.0"]
# ///
"""With HF_HUB_OFFLINE=1, a local Llama cannot train on a GPU unless its Hub kernels are cached.

What happens: `train()`, or `from_pretrained` with a `device_map`, raises a ValueError.
Expected: no kernel was asked for, so the model keeps its torch layers.
Cause: `from_pretrained` takes `use_kernels=None` for True, and kernelizes with
`KernelizeFallback.ALL`. `kernelize_layer` (kernels/_internals/layer/layer.py) falls back only on a
FileNotFoundError, and offline `resolve_version_spec_as_ref` raises a ValueError.
Since: transformers 5.25.0. It names no kernel for a CPU, so without a GPU this script names one.

    python hub_kernels_offline.py            # fails
    python hub_kernels_offline.py --control  # with use_kernels=False: passes
"""

import os
import sys
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_CACHE"] = "no-such-folder"  # So no kernel is cached.

import torch
from kernels import LayerRepository, register_kernel_mapping
from transformers import LlamaConfig, LlamaForCausalLM

if __name__ == "__main__":
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    options = {"use_kernels": False} if "--control" in sys.argv else {}
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        norm = LayerRepository("kernels-community/rmsnorm", layer_name="RMSNorm", version=1)
        register_kernel_mapping({"RMSNorm": {"cpu": norm}})
    with tempfile.TemporaryDirectory() as home:
        config = LlamaConfig(vocab_size=8, num_hidden_layers=1, **sizes)
        LlamaForCausalLM(config).save_pretrained(home)
        model = LlamaForCausalLM.from_pretrained(home, **options).to(device)
        model.train()
        ids = torch.tensor([[1, 2, 3]], device=device)
        model(ids, labels=ids).loss.backward()
    assert model.lm_head.weight.grad.any()
