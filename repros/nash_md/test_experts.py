"""NashMDTrainer cannot sample: its mixture of two models has no `get_experts_implementation`.

From transformers 5.14 `generate` asks any model how it computes its experts, even if it has none.
"""

from trl_compat.kit import NoControl, Raises, repro


@repro(
    "nash-md-experts",
    report="https://github.com/huggingface/trl/pull/6413",
    trainer="nash-md",
    signature=Raises(AttributeError, "no attribute 'get_experts_implementation'", at="generate"),
    control=NoControl("Every step samples from the mixture."),
    beside="tyro==0.8.5",  # With a later one, `import-missing-rich` strikes first.
)
def test_trains(tiny):
    tiny.train(tiny.trainer())
