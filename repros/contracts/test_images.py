"""A trainer that takes images gives each row its own, in every pass, and learns as it should."""

from trl_compat.kit import (
    ONE_PROCESS,
    ONLINE,
    Option,
    Package,
    Versions,
    contract,
    invariants,
    since,
    vision,
)
from trl_compat.kit.needs import refusing
from trl_compat.kit.pictures import Form, step_on
from trl_compat.kit.plain_step import LOG_NOISE

#: The release of trl from which each trainer documents each column.
COLUMNS = {
    "image": {
        "sft": "0.24",
        "dpo": "0.29",
        "kto": "1.6",
        "grpo": "0.20",
        "rloo": "0.24",
        "online-dpo": "0.23",
    },
    "images": {"sft": "0.22", "dpo": "0.12", "kto": "1.6", "grpo": "0.24", "rloo": "0.24"},
}
#: The first column of each trainer, which the cases that are not about columns use.
FIRST = {name: "image" if name in ONLINE else "images" for name in COLUMNS["image"]}
#: Until then the model, and not the processor, made room for an image's tokens.
EXPANDING = Versions("transformers>=4.47", "processors expand images from transformers 4.47")
MIXING = Versions("trl>=0.24 transformers>=4.57", "mixing came with trl 0.24 and transformers 4.57")
OFFLINE, GROUPED = ("sft", "dpo", "kto"), ("grpo", "rloo")
SEVERAL, MIXED, NONE = (2, 1, 3, 1), (1, 0, 2, 0), (0, 0, 0, 0)
DEFAULT = ("sft-llava-images", "dpo-llava-images", "grpo-llava-image")


def on(families, name, trainers=FIRST, *, column=None, needs=(), not_in=ONE_PROCESS, **arguments):
    """Declare the case `TRAINER-FAMILY-name` for each of the families, which spaces separate."""

    def declare(test):
        for family in families.split():
            id = f"{family.replace('_', '-')}-{name}"
            for trainer in trainers:
                used = FIRST[trainer] if column is None else column
                first = COLUMNS[used or FIRST[trainer]].get(trainer)
                if first:
                    contract(
                        id,
                        trainers=[trainer],
                        needs=[Package("pillow"), EXPANDING, *needs],
                        needs_of=since("this form of image data", **{trainer: first}),
                        not_in=not_in,
                        family=family,
                        thorough=f"{trainer}-{id}" not in DEFAULT,
                        column=used,
                        **arguments,
                    )(test)
        return test

    return declare


def train_and_check(step, form, scale=False):
    step.tiny.train(step.trainer)
    step.check(learns_prompts=step.name == "sft" and not form.completion, scale=scale)


@on("llava qwen2_vl", "image", column="image")
@on("llava", "images", column="images")
@on("gemma3 llava_next idefics3", "one-image")
@on("llava qwen2_vl gemma3", "several", column="images", counts=SEVERAL)
@on("llava qwen2_vl", "mixed", column="images", counts=MIXED, needs=[MIXING])
@on("qwen2_vl", "empty-lists", column="images", counts=NONE, needs=[MIXING])
@on("llava gemma3", "text-only", column="", counts=NONE, content="string")
@on("qwen2_vl", "text-only-parts", column="", counts=NONE)
@on("qwen2_vl", "turns", column="images", counts=(1, 2, 1, 2), turns=True)
@on("llava", "strings", ["sft", "kto", *GROUPED], content="string")
@on("llava", "strings", ["dpo"], column="image", content="string")
@on(
    "qwen2_vl",
    "several-strings",
    ["sft", "kto", *GROUPED],
    column="images",
    counts=SEVERAL,
    content="string",
)
@on("llava", "plain-text", OFFLINE, content="plain")
@on("llava qwen2_vl gemma3", "completion", ["sft"], completion=True)
@on("qwen2_vl", "plain-completion", ["sft"], completion=True, content="plain")
def test_forms(tiny, **form):
    """The passes, the loss and the update are those of each row alone, with its own images."""
    form = Form(**form)

    train_and_check(step_on(tiny, form), form)


@on("llava qwen2_vl gemma3", "split", ["kto", "online-dpo", *GROUPED])
@on("llava qwen2_vl llava_next idefics3", "several-split", column="images", counts=SEVERAL)
@on("llava qwen2_vl", "mixed-split", column="images", counts=MIXED, needs=[MIXING])
def test_split_into_batches(tiny, **form):
    """The same holds where a step's rows, or one generation's, are split into batches."""
    form = Form(**form)

    train_and_check(step_on(tiny, form, batches=2 if tiny.case.trainer == "kto" else 4), form)


@on("llava qwen2_vl gemma3", "oracle", ["sft", "dpo"])
def test_scale(tiny, **form):
    """Over two batches, the loss and the update have the size that their definition gives."""
    form = Form(**form)

    train_and_check(step_on(tiny, form, batches=2), form, scale=True)


@on("qwen2_vl", "reused-samples", GROUPED)
def test_samples_used_for_several_steps(tiny, **form):
    """Each row keeps its images where one generation feeds two batches, each of them twice."""
    # The rate is so low that the model stays the one that it is compared with.
    options = {
        "steps_per_generation": 2,
        "num_iterations": 2,
        "max_steps": 4,
        "learning_rate": 1e-7,
    }
    step = step_on(tiny, Form(**form), per_device_train_batch_size=4, **options)

    step.trainer.train()

    step.check_passes()
    trained = [one for one in step.passes if one.gradient is not None]
    invariants.equal("it takes each step", len(trained), 4)


@on("llava", "default-columns", ["dpo"])
def test_unused_columns_are_removed(tiny, **form):
    """Removing unused columns, which is the default, leaves the images."""
    form = Form(**form)

    train_and_check(step_on(tiny, form, remove_unused_columns=True), form)


@on("qwen2_vl", "lora", needs=[Package("peft")])
def test_lora(tiny, **form):
    """The same holds with LoRA under gradient checkpointing."""
    form = Form(**form)

    train_and_check(step_on(tiny, form, peft_config=tiny.lora(), gradient_checkpointing=True), form)


@on("llava", "folder", ["sft", "kto", *GROUPED])
@on("llava", "folder", ["dpo"], needs=[Versions("trl>=0.25", "DPO loads these from trl 0.25")])
def test_model_given_as_a_folder(tiny, **form):
    """The same holds for a model that the trainer loads, and makes its own reference from."""
    form, own = Form(**form), {"ref_model": None} if tiny.takes("ref_model") else {}

    train_and_check(step_on(tiny, form, model=tiny.model().name_or_path, **own), form)


@on("qwen2_vl gemma3", "truncated", OFFLINE)
@on("qwen2_vl gemma3", "truncated-completion", ["sft"], completion=True)
def test_truncation(tiny, **form):
    """A limit that cuts only answers is kept, and cuts every input that goes by token alike."""
    form, family = Form(**form), tiny.case.family
    limit = max(len(one.ids) for one in form.prompts(vision.processor(family), family)) + 1
    options = {"truncation_mode": "keep_start"} if tiny.takes("truncation_mode") else {}
    step = step_on(tiny, form, max_length=limit, **options)

    train_and_check(step, form)

    longest = max(len(row.ids) for one in step.passes for row in one.rows())
    invariants.equal("rows are cut to max_length", longest, limit)


@on("qwen2_vl gemma3", "pad-multiple", needs=[Option("pad_to_multiple_of")])
@on("gemma3", "pad-multiple-completion", ["sft"], completion=True)
def test_more_padding(tiny, **form):
    """Padding to a multiple changes nothing."""
    form = Form(**form)

    with refusing("multiple"):
        train_and_check(step_on(tiny, form, pad_to_multiple_of=16), form)


@on("llava gemma3", "precompute", ["dpo", "kto"])
def test_precomputed_reference(tiny, **form):
    """Log-probabilities of the reference that are computed beforehand have seen the images."""
    form = Form(**form)

    with refusing("precompute_ref_log_probs"):
        train_and_check(step_on(tiny, form, precompute_ref_log_probs=True), form)


@on("llava qwen2_vl", "evaluates", [*OFFLINE, *GROUPED])
def test_evaluation(tiny, **form):
    """Evaluation gives each row its images, and has the loss that training has on the same rows."""
    form = Form(**form)
    step = step_on(tiny, form, eval_dataset=form.dataset(tiny.case.trainer, tiny.case.family))

    evaluated = step.trainer.evaluate()["eval_loss"]

    step.check_passes()
    if tiny.case.trainer in ("sft", "dpo"):
        trained = tiny.losses(tiny.train(step.trainer))
        invariants.close("evaluation has training's loss", evaluated, trained, LOG_NOISE)


@on("llava", "rows-kept", [*OFFLINE, *GROUPED], column="image", content="string")
@on("llava", "parts-kept", [*OFFLINE, *GROUPED], column="image")
def test_rows_are_not_altered(tiny, **form):
    """The messages of a dataset that hands out the same objects each time stay as they were."""
    form, handed_out = Form(**form), {}

    def same_objects(batch):
        for column in batch.keys() & {"messages", "prompt", "chosen", "rejected", "completion"}:
            batch[column] = [handed_out.setdefault(repr(one), one) for one in batch[column]]
        return batch

    rows = form.dataset(tiny.case.trainer, tiny.case.family).with_transform(same_objects)
    step = step_on(tiny, form, train_dataset=rows)

    tiny.train(step.trainer)

    for before, now in handed_out.items():
        invariants.equal("the user's rows are not altered", repr(now), before)
    step.check_passes()


@on(
    "llava",
    "rank-without-images",
    ["sft", "dpo", "grpo"],
    column="images",
    counts=(1, 0, 0, 0),
    needs=[MIXING],
    not_in={"single": "It is about a rank that gets no image."},
)
def test_one_rank_has_no_image(tiny, **form):
    """The ranks stay in step where only one of them runs the image encoder."""
    step = step_on(tiny, Form(**form), max_steps=2)

    tiny.train(step.trainer)
