"""trl's collators and functions for tensors give what plain Python or torch gives."""

import itertools
import math

from trl_compat.kit import invariants
from trl_compat.kit.documented import Utility, takes, utility
from trl_compat.kit.one_step import text_contract

DPO, GRPO = ["dpo"], ["grpo"]
ROWS = ([3, 4, 5], [6], [7, 8, 9, 10])
PAD = 99


def padded(rows, value, side="right", multiple=1):
    width = math.ceil(max(map(len, rows)) / multiple) * multiple
    fills = [[value] * (width - len(row)) for row in rows]
    return [row + fill if side == "right" else fill + row for row, fill in zip(rows, fills)]


def logits_of(*shape):
    import torch

    return 8 * torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@text_contract("pad-function", DPO, Utility("pad"))
def test_pad(tiny):
    """`pad` fills either side, up to a multiple if asked, and keeps the type."""
    import torch

    multiples = (1, 3, 4) if takes("pad", "pad_to_multiple_of") else (1,)
    for side, multiple in itertools.product(("left", "right"), multiples):
        options = {"pad_to_multiple_of": multiple} if multiple > 1 else {}
        rows = [torch.tensor(row, dtype=torch.int32) for row in (*ROWS, [])]

        found = utility("pad")(rows, padding_value=PAD, padding_side=side, **options)

        invariants.equal(
            "rows are padded", found.tolist(), padded([*ROWS, []], PAD, side, multiple)
        )
        invariants.equal("the type is kept", found.dtype, torch.int32)


@text_contract("flush-left", DPO, Utility("flush_left"), side="left")
@text_contract("flush-right", DPO, Utility("flush_right"), side="right")
def test_flush(tiny, side="left"):
    """Rows move to one side, the empty columns go, and the arguments are left as they were."""
    import torch

    for offsets in itertools.product((0, 1), (0, 2, 4), (0, 1)):
        rows = [[0] * offset + row for offset, row in zip(offsets, ROWS)]
        ids = torch.tensor(padded(rows, 0))
        mask = (ids > 0).long()

        flushed_mask, flushed = utility(f"flush_{side}")(mask, ids)

        expected = torch.tensor(padded(ROWS, 0, "right" if side == "left" else "left"))
        invariants.equal("rows move to one side", flushed.tolist(), expected.tolist())
        invariants.equal("the mask moves with them", flushed_mask.tolist(), (expected > 0).tolist())
        invariants.equal("the arguments are left as they were", ids.tolist(), padded(rows, 0))


@text_contract("selective-log-softmax", GRPO, Utility("selective_log_softmax"))
def test_selective_log_softmax(tiny):
    """It gives the values and gradients of `log_softmax` and `gather`, in each precision."""
    import torch

    index = torch.arange(15).reshape(3, 5) % 11
    tolerances = {torch.float64: 1e-12, torch.float32: 1e-5, torch.bfloat16: 2e-2}
    for dtype, tolerance in tolerances.items():
        logits = (logits_of(3, 5, 11) + 100).to(dtype).requires_grad_()
        exact = logits.detach().double().requires_grad_()
        expected = exact.log_softmax(-1).gather(-1, index[..., None])[..., 0]

        found = utility("selective_log_softmax")(logits, index)

        invariants.equal("there is a value for each index", found.shape, index.shape)
        invariants.close("the log-probabilities are right", found, expected, tolerance)
        (found.sum() + expected.sum()).backward()
        invariants.close("their gradient is right", logits.grad, exact.grad, tolerance)


@text_contract("entropy-from-logits", GRPO, Utility("entropy_from_logits", "chunk_size"))
def test_entropy(tiny):
    """It gives the entropy at each position, whatever the size of its chunks."""
    import torch

    for logits, size in itertools.product((logits_of(3, 5, 11), logits_of(7, 11)), (1, 2, 128)):
        expected = torch.distributions.Categorical(logits=logits).entropy()

        found = utility("entropy_from_logits")(logits, chunk_size=size)

        invariants.equal("there is a value for each position", found.shape, expected.shape)
        invariants.close("the entropy is right", found, expected, 1e-5)


@text_contract("statistics-without-nan", GRPO, Utility("nanstd"), Utility("nanmin"))
def test_statistics_without_nan(tiny):
    """`nanstd`, `nanmin` and `nanmax` give those of the values that are numbers."""
    import torch

    values = torch.tensor([math.nan, -1.0, 2.0, math.nan, 7.0])
    for name in ("std", "min", "max"):
        expected = getattr(values[~values.isnan()], name)()
        invariants.close("NaN is left out", utility(f"nan{name}")(values), expected, 1e-6)


@text_contract(
    "split-and-shuffle", GRPO, Utility("shuffle_sequence_dict"), Utility("split_tensor_dict")
)
def test_split_and_shuffle(tiny):
    """Shuffling and splitting a batch keep each row once, with all of its columns."""
    import torch

    batch = {"ids": torch.arange(12).reshape(6, 2), "row": torch.arange(6), "absent": None}

    parts = utility("split_tensor_dict")(utility("shuffle_sequence_dict")(batch), 3)

    invariants.equal("the parts are of one size", [len(part["row"]) for part in parts], [2, 2, 2])
    rows = [(int(row), list(map(int, ids))) for p in parts for row, ids in zip(p["row"], p["ids"])]
    invariants.equal("each row comes once", sorted(rows), list(enumerate(batch["ids"].tolist())))
    invariants.equal("None stays None", [part["absent"] for part in parts], [None] * 3)


COLLATOR = "DataCollatorForLanguageModeling"


@text_contract("own-collator", ["sft"], Utility(COLLATOR, "pad_token_id"))
@text_contract(
    "own-collator-to-multiple",
    ["sft"],
    Utility(COLLATOR, "pad_token_id"),
    Utility(COLLATOR, "pad_to_multiple_of"),
    pad_to_multiple_of=3,
)
def test_language_modeling_collator(tiny, **options):
    """Padding is masked by position, so a real token with the pad token's id is trained on."""
    rows = [[*row, PAD] for row in ROWS]
    multiple = options.get("pad_to_multiple_of", 1)

    batch = utility(COLLATOR)(pad_token_id=PAD, **options)([{"input_ids": row} for row in rows])

    expected = {
        "input_ids": padded(rows, PAD, multiple=multiple),
        "attention_mask": padded([[1] * len(row) for row in rows], 0, multiple=multiple),
        "labels": padded(rows, -100, multiple=multiple),
    }
    invariants.equal("rows are padded", {key: batch[key].tolist() for key in expected}, expected)
