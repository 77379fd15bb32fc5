"""Stands in for your checkpoint and your data, so that the examples need no download."""

import tokenizers
import transformers

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>", "<image>"]
SUBJECTS = ["the film", "the long book", "the play", "the very last song"]
PROMPTS = [f"{verb} {subject} :" for verb in ("review", "describe") for subject in SUBJECTS]
LIKED, DISLIKED = " it was very good", " it was bad"


def tokenizer(kind=transformers.PreTrainedTokenizerFast, **options):
    words = SPECIAL + sorted(set(" ".join([*PROMPTS, LIKED, DISLIKED]).split()))
    numbered = {word: number for number, word in enumerate(words)}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbered, unk_token="<unk>"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    splitter.add_special_tokens(SPECIAL)
    names = dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), SPECIAL, strict=False))
    inputs = ["input_ids", "attention_mask"]
    return kind(tokenizer_object=splitter, model_input_names=inputs, **names, **options)


def config(**options):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return transformers.LlamaConfig(
        vocab_size=len(tokenizer()), num_hidden_layers=2, **sizes, **ids, **options
    )


def load_tokenizer(name=None):
    """Pads on the left, for generation."""
    if name is None:
        return tokenizer(padding_side="left")
    loaded = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    loaded.pad_token = loaded.pad_token or loaded.eos_token
    return loaded


def load_model(name=None):
    transformers.set_seed(0)
    kind = transformers.AutoModelForCausalLM
    if name is None:
        return kind.from_config(config(), attn_implementation="eager")
    return kind.from_pretrained(name, attn_implementation="eager")


def load_scorer(name=None):
    """A reward or value model. Its head is untrained."""
    transformers.set_seed(1)
    kind = transformers.AutoModelForSequenceClassification
    if name is None:
        return kind.from_config(config(num_labels=1), attn_implementation="eager")
    pad = load_tokenizer(name).pad_token_id
    return kind.from_pretrained(name, num_labels=1, pad_token_id=pad, attn_implementation="eager")


def preferences():
    return [{"prompt": prompt, "chosen": LIKED, "rejected": DISLIKED} for prompt in PROMPTS]
