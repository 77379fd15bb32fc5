"""Shows what a rank is started with."""

import os

from trl_compat.kit import contract
from trl_compat.model.modes import TORCHRUN_VARIABLES


@contract("surroundings", trainers=["sft"], not_in={"single": "It is about ranks."})
def test_surroundings(tiny):
    import numpy as np
    import torch

    own = {k: v for k, v in sorted(os.environ.items()) if k.startswith(TORCHRUN_VARIABLES)}
    own.pop("TORCHELASTIC_ERROR_FILE", None)
    drawn = tiny.ranks.gather((float(np.random.rand()), float(torch.rand(1))))
    differ = [first != second for first, second in zip(*drawn, strict=True)]
    tiny.untried.append(repr([tiny.ranks.gather(own), differ]))
