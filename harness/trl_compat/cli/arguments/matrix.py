"""The options of `matrix`."""

from __future__ import annotations

from pathlib import Path

from trl_compat.cli.arguments.values import (
    THOROUGH,
    Command,
    add_modes,
    many,
    seconds,
    shard,
    whole,
)
from trl_compat.model import modes
from trl_compat.pins.formats.table import LABELS


def add(new: Command) -> None:
    command = new("matrix", "matrix:run", "run cases on stacks, stock and fixed")
    stacks = command.add_argument_group("which stacks")
    source = stacks.add_mutually_exclusive_group().add_argument
    source("--profile", metavar="NAME", help="a profile of matrix.yaml (default: quick)")
    source("--stack", **many("PINS"), help=f"quoted inline pins, or a file ({LABELS})")
    source("--here", action="store_true", help="the current environment; installs nothing")
    source(
        "--stale",
        nargs="*",
        metavar="NAME",
        help="the published results whose case or fixes have changed, of all files or of these",
    )
    option = stacks.add_argument
    option("--matrix", type=Path, metavar="FILE", help="default: ./matrix.yaml, or the bundled one")
    option("--only-stack", **many("ID"), help="of the profile's stacks, as --dry-run lists them")
    option("--python", metavar="X.Y", help="for --stack (default: that of the pins, or this one)")
    option("--as-of", metavar="DATE|pins|today", help="ignore later releases (default: pins)")
    option("--torch-backend", default="", metavar="NAME", help="passed to uv, such as cpu or cu126")

    option = command.add_argument_group("which cases").add_argument
    option("--case", **many("ID"), help="ids, or globs such as 'dpo-*'")
    option("--thorough", action="store_true", help=THOROUGH)
    option("--trainer", **many("NAME"), help="only the cases of these trainers")
    option("--repros", **many("DIR"), type=Path, help="a folder of your own cases")
    add_modes(option, f"default: {' and '.join(modes.DEFAULT)}")
    option("--variant", **many("NAME"), help="stock, fixed, default, alone or only:FIX")
    option("--device", choices=modes.DEVICES, help="default: cuda where there are GPUs enough")
    option("--share-gpu", action="store_true", help="with too few GPUs, run all ranks on one")
    option("--ranks", type=whole(2, 64), default=2, metavar="N", help="under ddp (default: 2)")
    option("--unpublished", action="store_true", help="only what the published results lack")
    option("--shard", type=shard, metavar="I/N", help="run the Ith of N parts")

    option = command.add_argument_group("how").add_argument
    option("--out", type=Path, default=Path("reports"), metavar="DIR", help="default: reports")
    option("--jobs", type=whole(1, 1024), metavar="N", help="default: by cores and memory")
    option("--fresh", action="store_true", help="reuse no earlier result")
    option("--isolate", action="store_true", help="a new interpreter for each case")
    option("--dry-run", action="store_true", help="list the stacks and the work left")
    option("--max-disk", metavar="SIZE", help="keep the cache within, say, 12GB")
    option("--repeats", type=whole(0, 100), metavar="N", help="reruns of a surprise (default: 2)")
    option(
        "--stall-limit", type=seconds, metavar="S", help="idle time that is a hang (default: 60)"
    )
    option("--time-limit", type=seconds, metavar="S", help="processor time a case (default: 300)")
    option("--memory-limit", metavar="SIZE", help="for one process of a case (default: 6GB)")
