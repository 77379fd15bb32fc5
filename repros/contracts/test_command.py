"""The `trl` command trains as the trainer does when it is given the same options in Python."""

import importlib
import json
from pathlib import Path

from trl_compat.kit import ONE_PROCESS, PLAIN_SGD, Package, command, contract, invariants, trainers
from trl_compat.kit.needs import UnsupportedError, Versions
from trl_compat.kit.options.fields import fields_of
from trl_compat.model.ranges import installed
from trl_compat.model.trainers import ONLINE

SCRIPTS = ("sft", "dpo", "kto", "reward", "rloo", "grpo")
SAME = "the command trains as the trainer does"
NOISE = 1e-4
LAUNCHER = Versions("trl>=0.18", lacks="options for the launcher came with trl 0.18")


def of_commands(name, *, of=SCRIPTS, needs=(), thorough=True, **arguments):
    needs = [command.Command(), *needs]
    return contract(
        name, trainers=of, needs=needs, not_in=ONE_PROCESS, thorough=thorough, **arguments
    )


class Job:
    """A model folder, a dataset folder, and options for two steps on them."""

    def __init__(self, tiny):
        self.tiny, self.name = tiny, tiny.case.trainer
        self.output = tiny.folder / "trained"
        self.rows = tiny.rows(12)
        self.model = self.saved(tiny.trainee())
        data = command.save_dataset(
            tiny.folder / "data", train=self.rows[:8], validation=self.rows[8:]
        )
        self.training = {
            **PLAIN_SGD,
            "max_steps": 2,
            "per_device_train_batch_size": 4,
            "per_device_eval_batch_size": 4,
            "lr_scheduler_type": "constant",
            "logging_steps": 1,
            "save_strategy": "steps",
            "save_steps": 2,
            "bf16": False,
            "use_cpu": tiny.device == "cpu",
        }
        self.script = {"model_name_or_path": self.model, "dataset_name": data}
        self.script.update(output_dir=str(self.output), report_to="none")
        self.script.update(attn_implementation="eager")
        if self.name in ONLINE:
            self.training.update(num_generations=2, max_completion_length=6)
            self.script["reward_model_name_or_path"] = self.saved(tiny.scorer())

    def saved(self, model):
        self.tiny.tokenizer().save_pretrained(model.name_or_path)
        return model.name_or_path

    @property
    def options(self):
        return {**self.script, **self.training}

    def has(self, flag):
        if f"--{flag} " not in command.trl(self.name, "--help").replace(",", " "):
            raise UnsupportedError(f"`trl {self.name}` has no --{flag}")

    def run(self, *words, **how):
        command.trl(self.name, *words, **how)

    def logs(self):
        state = self.output / "checkpoint-2" / "trainer_state.json"
        return json.loads(state.read_text())["log_history"]

    def check(self, rows=None, **parts):
        """What the command saved is what the trainer makes of the same options and rows."""
        import transformers

        tiny, start = self.tiny, self.tiny.trainee()
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
        dataset = tiny.dataset(rows or self.rows[:8])
        trainer = tiny.trainer(tokenizer=tokenizer, train_dataset=dataset, **self.training, **parts)
        tiny.train(trainer)
        saved = tiny.weights(tiny.load(trainer, self.output)) - tiny.weights(start)
        invariants.close(SAME, saved, tiny.update(trainer), NOISE)
        kept = transformers.AutoTokenizer.from_pretrained(str(self.output)).get_vocab()
        invariants.equal("the command saves the tokenizer", kept, tokenizer.get_vocab())
        tiny.forget()


@of_commands("command", thorough=False)
@of_commands("command-process", of=["sft"], new_interpreter=True)
def test_flags(tiny, new_interpreter=False):
    """The `trl` command trains and saves, with its options given as flags."""
    job = Job(tiny)
    job.run(*command.as_flags(job.options), new_interpreter=new_interpreter)
    job.check()


@of_commands("command-yaml", thorough=False)
def test_yaml(tiny):
    """The `trl` command trains and saves, with its options given in a YAML file."""
    job = Job(tiny)
    job.run(*command.as_file(tiny.folder, job.options))
    job.check()


@of_commands("command-both")
def test_flags_override_yaml(tiny):
    """A flag wins over the YAML file, before or after `--config`."""
    job = Job(tiny)
    file = command.as_file(tiny.folder, {**job.options, "learning_rate": 0.5, "max_steps": 1})
    job.run("--learning_rate", "0.1", *file, "--max_steps", "2")
    job.check()


@of_commands("command-launcher-flag", needs=[LAUNCHER])
@of_commands("command-launcher-yaml", needs=[LAUNCHER], in_yaml=True)
def test_launcher_options(tiny, in_yaml=False):
    """An option for `accelerate launch` does not disturb the script's own."""
    job = Job(tiny)
    options = {**job.options, "num_processes": 1}
    job.run(*(command.as_file(tiny.folder, options) if in_yaml else command.as_flags(options)))
    job.check()


@of_commands("command-launcher-effect", needs=[LAUNCHER])
def test_launcher_options_arrive(tiny):
    """An option for `accelerate launch` reaches it."""
    job = Job(tiny)
    job.run(*command.as_flags({**job.options, "num_cpu_threads_per_process": 3}))

    threads = [variables.get("OMP_NUM_THREADS") for variables in command.launched_with]
    invariants.equal("the launcher gets its options", threads, ["3"])


@of_commands("command-splits")
def test_splits(tiny):
    """It trains on one named split, and evaluates on another. There is no split `test`."""
    job = Job(tiny)
    splits = {"dataset_train_split": "validation", "dataset_test_split": "train"}
    job.run(*command.as_flags({**job.options, **splits, "eval_strategy": "steps", "eval_steps": 2}))

    last = [entry for entry in job.logs() if "eval_loss" in entry][-1:]
    invariants.holds("the command evaluates", last, expected="eval_loss", observed=job.logs())
    job.check(job.rows[8:])


@of_commands("command-lora", needs=[Package("peft")])
def test_lora(tiny):
    """The LoRA flags decide the adapter that is trained and saved."""
    from safetensors.torch import load_file

    job = Job(tiny)
    adapter = {"r": 2, "lora_alpha": 6, "lora_dropout": 0.25, "use_rslora": True}
    flags = {"lora_r" if name == "r" else name: value for name, value in adapter.items()}
    flags.update(lora_target_modules=["q_proj", "v_proj"], lora_task_type=tiny.lora().task_type)
    job.run("--use_peft", *command.as_flags({**job.options, **flags}))

    saved = json.loads((job.output / "adapter_config.json").read_text())
    seen = {name: saved[name] for name in adapter}, sorted(saved["target_modules"])
    invariants.equal("the LoRA flags reach the adapter", seen, (adapter, ["q_proj", "v_proj"]))
    weights = load_file(str(job.output / "adapter_model.safetensors"))
    moved = [bool(weight.any()) for name, weight in weights.items() if "lora_B" in name]
    invariants.equal("the weights move", moved, [True, True])


@of_commands("command-dtype")
def test_dtype(tiny):
    """The model is loaded, and so saved, in the type that its flag names."""
    import torch
    import trl
    from safetensors.torch import load_file

    job = Job(tiny)
    flag = "dtype" if "dtype" in fields_of(trl.ModelConfig) else "torch_dtype"
    job.run(*command.as_flags({**job.options, flag: "bfloat16"}))

    types = {weight.dtype for weight in load_file(str(job.output / "model.safetensors")).values()}
    invariants.equal("the command loads the model in the given type", types, {torch.bfloat16})


@of_commands("command-model-kwargs")
def test_model_init_kwargs(tiny):
    """`model_init_kwargs` in the YAML file reaches the model, or is refused."""
    job = Job(tiny)
    job.has("model_init_kwargs")
    options = {**job.options, "model_init_kwargs": {"rms_norm_eps": 0.01}}
    try:
        job.run(*command.as_file(tiny.folder, options))
    except ValueError as error:
        if "already instantiated" not in str(error):
            raise
        raise UnsupportedError("the script loads the model itself, and says so") from error

    saved = json.loads((job.output / "config.json").read_text())["rms_norm_eps"]
    invariants.equal("model_init_kwargs reach the model", saved, 0.01)


@of_commands("command-mixture")
@of_commands("command-mixture-and-name", with_name=True)
def test_mixture(tiny, with_name=False):
    """It trains on the `datasets` of the YAML file, which win over `dataset_name`."""
    job = Job(tiny)
    job.has("datasets")
    options = job.options
    data = options["dataset_name"] if with_name else options.pop("dataset_name")
    options["datasets"] = [{"path": data, "split": split} for split in ("validation", "train")]
    job.run(*command.as_file(tiny.folder, options))
    job.check(job.rows[8:] + job.rows[:8])


@of_commands("command-resumed")
def test_resumes(tiny):
    """With `--resume_from_checkpoint` it takes only the steps that are left."""
    job = Job(tiny)
    job.run(*command.as_flags({**job.options, "save_steps": 1}))
    first = job.output.rename(tiny.folder / "first") / "checkpoint-1"
    job.run(*command.as_flags({**job.options, "save_steps": 1, "resume_from_checkpoint": first}))

    saved = sorted(folder.name for folder in job.output.glob("checkpoint-*"))
    invariants.equal("the command resumes from the checkpoint", saved, ["checkpoint-2"])


@of_commands("command-reward-function", of=["grpo", "rloo"])
def test_reward_function(tiny):
    """A reward function is found by its dotted path, from the working folder."""
    job = Job(tiny)
    job.has("reward_funcs")
    source = "def length(completions, **_):\n    return [float(len(one)) for one in completions]\n"
    Path("my_rewards.py").write_text(source)
    del job.script["reward_model_name_or_path"]
    job.run(*command.as_flags({**job.options, "reward_funcs": ["my_rewards.length"]}))
    job.check(reward_model=lambda completions, **_: [float(len(one)) for one in completions])


@of_commands("command-named-rewards", of=["grpo", "rloo"])
def test_rewards_by_name(tiny):
    """It trains with each reward function that its script offers by name."""
    job = Job(tiny)
    job.has("reward_funcs")
    offered = getattr(
        importlib.import_module(f"trl.scripts.{job.name}"), "reward_funcs_registry", {}
    )
    # Those that check an answer need math_verify, and a column of solutions.
    names = [name for name in offered if "accuracy" not in name]
    if not names:
        raise UnsupportedError("its script offers no reward function by name")
    job.script["dataset_name"] = command.save_dataset(
        tiny.folder / "chats", train=tiny.rows(8, chat=True)
    )

    job.run(*command.as_flags({**job.options, "reward_funcs": names}))

    logged = [name for name in job.logs()[0] if name.startswith("rewards/") and "std" not in name]
    invariants.equal("each reward function is logged", len(logged), len(names) + 1)


@of_commands("command-help")
def test_help(tiny):
    """Its `--help` names every field of the trainer's config."""
    words = command.trl(tiny.case.trainer, "--help").replace(",", " ").split()
    fields = fields_of(trainers.load(tiny.case.trainer).config)
    missing = [name for name in fields if f"--{name}" not in words]
    invariants.equal("the help names each option", missing, [])


@of_commands("command-overview", of=["sft"])
def test_overview(tiny):
    """`trl --help` names each script that trains, and each has a help of its own."""
    overview = command.trl("--help")
    for name in command.scripts():
        invariants.equal(f"the help names `trl {name}`", name in overview, True)
        invariants.equal(
            f"`trl {name}` has a help", "--output_dir" in command.trl(name, "-h"), True
        )


@of_commands("command-env", of=["sft"])
def test_env(tiny):
    """`trl env` prints the versions that are installed."""
    printed = command.trl("env")
    versions = installed(["trl", "transformers", "torch", "accelerate", "datasets"])
    missing = [name for name, version in versions.items() if version.split("+")[0] not in printed]
    invariants.equal("`trl env` gives each version", missing, [])
