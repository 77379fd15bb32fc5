"""NashMDTrainer cannot sample: its mixture of two models has no `_is_stateful`.

The mixture is no model of transformers, and from 4.54 `generate` asks every class for that flag.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "nash-md-stateful",
    report="https://github.com/huggingface/trl/pull/3779",
    trainer="nash-md",
    signature=Raises(AttributeError, "Wrapper' has no attribute '_is_stateful'", at="generate"),
    control=NoControl("Every step samples from the mixture."),
    beside="tyro==0.8.5",  # With a later one, `import-missing-rich` strikes first.
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
