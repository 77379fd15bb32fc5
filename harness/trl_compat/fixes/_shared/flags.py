"""Corrects how the command line reads one option of a config."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trl_compat.fixes._engine.fix import Wrap

#: From trl 1.0, TrlParser builds on a copy of transformers' parser.
_PARSERS = {"transformers.hf_argparser": "", "trl.scripts._hf_argparser": "trl>=1"}


def read_as(config: str, option: str, **how: Any) -> tuple[Wrap, ...]:
    """`how` replaces attributes of the option's argparse action, for that config and subclasses."""

    def add(original: Callable[..., Any], parser: Any, dtype: type) -> Any:
        added = original(parser, dtype)
        if any(one.__name__ == config and one.__module__[:4] == "trl." for one in dtype.__mro__):
            for action in parser._actions:
                if action.dest == option:
                    vars(action).update(how)
        return added

    return tuple(
        Wrap(f"{module}:HfArgumentParser._add_dataclass_arguments", add, ("dtype",), when)
        for module, when in _PARSERS.items()
    )
