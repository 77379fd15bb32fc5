"""Has torchrun, accelerate and deepspeed start at most two processes, on this machine's CPU."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from trl_compat.model.modes import DEEPSPEED, FSDP
from trl_compat.rehearsal import features, session, sharding

_TORCHRUN = "from torch.distributed.run import main; main()"
_ENTRIES = {
    "torch.distributed.run": _TORCHRUN,
    "torch.distributed.launch": _TORCHRUN,
    "accelerate.commands.launch": "from accelerate.commands.launch import main; main()",
}
_OF_ENGINES = ("FSDP_", "ACCELERATE_DEEPSPEED_", "ACCELERATE_CONFIG_DS_", "ACCELERATE_GRADIENT_")
_MORE = f"More than {session.RANKS} processes, and several nodes."


def torchrun(original: Any, options: Any) -> Any:
    """For `torch.distributed.run.run`."""
    ranks = _ranks(str(options.nproc_per_node), str(options.nnodes))
    options.nproc_per_node, options.nnodes, options.node_rank = str(ranks), "1", 0
    options.standalone, options.max_restarts, options.local_addr = True, 0, "127.0.0.1"
    return original(options)


def accelerate(original: Any, options: Any) -> None:
    """For `accelerate launch`. The stack's own accelerate reads the options and the config."""
    from accelerate.commands.config import default_config_file, load_config_from_file

    config = None
    if options.config_file or Path(default_config_file).is_file():
        config = load_config_from_file(options.config_file)
    kind = str(getattr(config, "distributed_type", ""))
    if "MEGATRON" in kind or getattr(options, "use_megatron_lm", False):
        session.not_tested("Megatron-LM. The job ran without it.")
    flagged = [name for name in (DEEPSPEED, FSDP) if getattr(options, f"use_{name.lower()}", False)]
    overruled = options.multi_gpu or options.cpu
    asked = flagged or [
        name for name in (DEEPSPEED, FSDP) if name.upper() in kind and not overruled
    ]
    if (options.mixed_precision or getattr(config, "mixed_precision", None) or "no") != "no":
        session.not_tested("The launcher's mixed precision.")
    processes = options.num_processes or getattr(config, "num_processes", None)
    ranks = _ranks(str(processes or (session.RANKS if options.multi_gpu or asked else 1)))
    script = [
        *["-m"] * bool(options.module),
        options.training_script,
        *options.training_script_args,
    ]
    if not asked or not features.granted(asked[0]):
        _start(ranks, script)

    def launch(args: Any) -> NoReturn:
        os.environ.update(_engine_variables(args, asked[0]))
        _start(ranks, script, under_torchrun=True)

    # accelerate merges its flags with the config, and then calls one of these.
    module = vars(sys.modules["accelerate.commands.launch"])
    module["deepspeed_launcher"] = module["multi_gpu_launcher"] = launch
    original(options)


def _engine_variables(args: Any, engine: str) -> dict[str, str]:
    """Those by which accelerate would hand the engine's config to the ranks."""
    from accelerate.utils import launch

    if getattr(args, "use_parallelism_config", False):
        session.not_tested("Tensor, context and sequence parallelism.")
    if str(args.dynamo_backend).lower() != "no":
        session.not_tested("torch.compile.")
    args.num_machines, args.main_process_port, args.mixed_precision = 1, 0, "no"
    original = launch.prepare_multi_gpu_env if engine == FSDP else launch.prepare_deepspeed_cmd_env
    variables = original(args) if engine == FSDP else original(args)[1]
    kept = (sharding.variable(engine), *_OF_ENGINES)
    return {name: value for name, value in variables.items() if name.startswith(kept)}


def deepspeed(words: list[str]) -> NoReturn:
    """Stands in for the `deepspeed` command, which needs GPUs."""
    at = next((i for i, word in enumerate(words) if word.endswith(".py")), None)
    if "--module" in words[:at]:
        at = words.index("--module")
        words[at] = "-m"
    if at is None:
        session.emit("unable", why="The deepspeed command names no .py script and no --module.")
        sys.exit(1)
    # It only launches: the job's own arguments turn the engine on. Asking now spares a start.
    has_engine = features.granted(DEEPSPEED)
    gpus = re.search(r"--num_(?:gpus|accelerators)[= ](\d+)", " ".join(words[:at]))
    _start(_ranks(gpus[1] if gpus else "all"), words[at:], under_torchrun=has_engine)


def restart_if_run_as_module() -> None:
    """Run with `-m`, a launcher is never imported, and so would not be changed."""
    words = getattr(sys, "orig_argv", [])
    if words[1:2] == ["-m"] and (entry := _ENTRIES.get("".join(words[2:3]))):
        rest = [word for word in words[3:] if word not in ("--use_env", "--use-env")]
        os.execv(sys.executable, [sys.executable, "-c", entry, *rest])


def _ranks(each: str, nodes: str = "1") -> int:
    if nodes not in ("1", "1:1") or (each.isdigit() and int(each) > session.RANKS):
        session.not_tested(_MORE)
    alone = each == "1" and nodes in ("1", "1:1") and not session.request()["distributed"]
    return 1 if alone else session.RANKS


def _start(ranks: int, script: list[str], *, under_torchrun: bool = False) -> NoReturn:
    launcher = ["-c", _TORCHRUN, f"--nproc_per_node={ranks}"]
    several = (ranks > 1 or under_torchrun) and "RANK" not in os.environ
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, *launcher * several, *script])


if __name__ == "__main__":
    deepspeed(sys.argv[1:])
