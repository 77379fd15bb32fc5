"""What some trainers do not promise by design, and why. The bundled contracts skip them.

This table is in the kit because a file of cases is loaded by its path, and so cannot import a
neighbour at its top. A feature that only older releases lack is a need (`since`), not an exemption.
"""

from trl_compat.model.trainers import ONLINE

#: For each promise, the trainers that are exempt from it, with the reason.
EXEMPT: dict[str, dict[str, str]] = {
    "batch splitting": {
        **dict.fromkeys(ONLINE, "It samples its completions, and another split draws others."),
        "kto": "Its loss has a KL estimate made from the other rows of the batch.",
        "orpo": "Its language-model term is a mean over the tokens of one batch.",
        "bco": "Its loss has a running mean of the rewards, which moves with each batch.",
        "prm": "Its loss is transformers' own for labelling tokens: a mean over one batch.",
    },
    "conversations": {"ppo": "It takes token ids, not text.", "prm": "It takes plain text only."},
    "evaluation": {"ppo": "Its loop only prints sample completions, and has no evaluation."},
    "gradient checkpointing": {"ppo": "Its training loop does not read this option."},
    "left padding": dict.fromkeys(ONLINE, "It always pads on the left, so `tokens` covers this."),
    "loader workers": {"ppo": "Its training loop does not read this option."},
    "padding with EOS": {"ppo": "It finds padding by its token id."},
    "plain text": {
        "gkd": "It takes conversations only.",
        "prm": "It labels steps and predicts no token, which `prm-oracle` covers.",
    },
    "preparing data": {"gkd": "It tokenizes each batch as it is loaded."},
    "resuming": {"ppo": "Its `train` takes no checkpoint."},
    "streaming": dict.fromkeys(
        ("orpo", "cpo", "ppo", "bco", "prm"), "It needs a dataset that has a length."
    ),
}
