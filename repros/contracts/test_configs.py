"""A config holds the same values whether they come from Python, flags, YAML or a copy."""

import copy
import dataclasses
import json
import os
import pickle

from trl_compat.kit import ONE_PROCESS, command, contract, invariants, trainers
from trl_compat.kit.needs import UnsupportedError, Versions
from trl_compat.kit.options import failures, search, table
from trl_compat.kit.options.fields import Catalogue, Setting
from trl_compat.model.trainers import NAMES, ONLINE

PARSER = Versions("trl>=0.13", lacks="the present TrlParser came with trl 0.13")
#: These cases tell the options that take a dict apart, since each needs its own declaration.
DICTS = {
    "model-kwargs": lambda name: name.endswith("model_init_kwargs"),
    "generation-kwargs": lambda name: name == "generation_kwargs",
    "dicts": lambda name: not name.endswith(("model_init_kwargs", "generation_kwargs")),
}


def of_configs(name, *, of=NAMES, needs=(), **arguments):
    return contract(name, trainers=of, needs=needs, not_in=ONE_PROCESS, thorough=True, **arguments)


class Configs:
    def __init__(self, tiny):
        self.tiny, self.catalogue = tiny, Catalogue(tiny.case.trainer)
        self.kind = trainers.load(tiny.case.trainer).config
        self.base = {"output_dir": "out", "logging_dir": "logs", "bf16": False, "report_to": "none"}
        self.base.update(use_cpu=tiny.device == "cpu")
        self.base = {k: v for k, v in self.base.items() if k in self.catalogue.fields}

    def settings(self, kind=""):
        """Of every field, also those that cannot train here. Precision would outlast its config."""
        found = {one for one in self.catalogue.settings if one.name in self.catalogue.fields}
        for name in self.catalogue.untried:
            field = self.catalogue.fields[name]
            values = [{"key": 1}] if field.is_a("dict") else field.other_values()
            if not values and field.is_a("str") and not field.is_a("list"):
                values = ["word"]
            if not field.is_deprecated and name != "tools" and "hub" not in name:
                found.update(Setting.of(name, value) for value in values)
        found = [one for one in sorted(found) if one.name != "bf16"]
        return [one for one in found if not kind or self.kind_of(one) == kind]

    def kind_of(self, setting):
        value = self.catalogue.fields[setting.name].typed(setting.value)
        return {dict: "dict", list: "list", tuple: "list"}.get(type(value), "plain")

    def options(self, row):
        return {**self.base, **self.catalogue.options(row)}

    def cover(self, settings, check):
        if not settings:
            raise UnsupportedError("its config has no option of this kind")
        found = search.Search(check)
        found.cover(search.singles(settings))
        refused = dict.fromkeys(map(failures.shown, found.refused), "the config refuses them")
        failures.note_untried(self.tiny, refused)
        failures.raise_all(found.failed)

    def parsed(self, words):
        import trl

        with command.exits_as_errors():
            return trl.TrlParser([self.kind]).parse_args_and_config(words)[0]


def same(invariant, observed, expected, names):
    """Compared as JSON, which has no tuples, and in which a list of one stands for its item."""

    def plain(config):
        values = json.loads(json.dumps(config.to_dict(), default=str))
        chosen = {name: values.get(name) for name in names}
        return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in chosen.items()}

    seen, wanted = plain(observed), plain(expected)
    differ = [name for name in names if seen[name] != wanted[name]]
    invariants.equal(invariant, {n: seen[n] for n in differ}, {n: wanted[n] for n in differ})


@of_configs("parse-flags", needs=[PARSER], kind="plain")
@of_configs("parse-list-flags", needs=[PARSER], kind="list")
@of_configs("parse-dict-flags", needs=[PARSER], kind="dict", names="dicts")
@of_configs("parse-model-kwargs", needs=[PARSER], kind="dict", names="model-kwargs")
@of_configs(
    "parse-generation-kwargs", of=ONLINE, needs=[PARSER], kind="dict", names="generation-kwargs"
)
@of_configs("parse-yaml", needs=[PARSER], in_yaml=True)
def test_parses(tiny, kind="", names="", in_yaml=False):
    """TrlParser gives each option the value that it has when it is set in Python."""
    configs = Configs(tiny)

    def parses(row):
        options = configs.options(row)
        direct = configs.kind(**copy.deepcopy(options))
        words = command.as_file(tiny.folder, options) if in_yaml else command.as_flags(options)
        same("the parser gives the value", configs.parsed(words), direct, list(options))

    configs.cover([s for s in configs.settings(kind) if not names or DICTS[names](s.name)], parses)


@of_configs("parse-defaults", needs=[PARSER])
def test_defaults(tiny):
    """An option that is not on the command line has the default that it has in Python."""
    configs = Configs(tiny)
    own = [name for name, field in configs.catalogue.fields.items() if field.is_own]

    parsed = configs.parsed(command.as_flags(configs.base))

    same("the parser keeps the defaults", parsed, configs.kind(**configs.base), own)


@of_configs("parse-precedence", of=["sft", "dpo", "grpo"], needs=[PARSER])
def test_precedence(tiny):
    """Flags win over the file and the file over defaults, for numbers, booleans and null alike."""
    configs = Configs(tiny)
    length = "max_completion_length" if tiny.case.trainer == "grpo" else "max_length"
    length = length if length in configs.catalogue.fields else "max_seq_length"
    in_file = {"seed": 1, "max_steps": 5, "do_train": True, "do_predict": False, length: None}
    # YAML reads this as text, since it has no decimal point.
    in_file.update(learning_rate="1e-3", env={"SET_BY_THE_FILE": 7})
    file = command.as_file(tiny.folder, {**configs.base, **in_file})

    parsed = configs.parsed(["--seed", "2", *file, "--do_train", "false", "--do_predict"])

    wanted = {"seed": 2, "max_steps": 5, "do_train": False, "do_predict": True, length: None}
    wanted.update(learning_rate=0.001)
    invariants.equal("flags win over the file", {n: getattr(parsed, n) for n in wanted}, wanted)
    invariants.equal("the file sets its variables", os.environ.get("SET_BY_THE_FILE"), "7")


def through_json(config):
    values = json.loads(config.to_json_string())
    own = [field.name for field in dataclasses.fields(config) if field.init]
    # `to_dict` hides what it takes for a secret.
    return type(config)(**{n: values[n] for n in own if not n.endswith("token")})


COPIES = {
    "pickle": lambda config: pickle.loads(pickle.dumps(config)),
    "json": through_json,
    "replace": dataclasses.replace,
}


@of_configs("config-pickle", how="pickle")
@of_configs("config-json", how="json")
@of_configs("config-replace", how="replace")
def test_copies(tiny, how="pickle"):
    """A copy of a config holds the same values."""
    configs = Configs(tiny)
    try:
        COPIES[how](configs.kind(**configs.base))
    except ValueError as error:
        # GRPO fills in two options of which a user may give only one.
        if failures.is_refusal(error, configs.catalogue.settings):
            raise UnsupportedError(f"the config refuses its own values: {error}") from error
        raise

    def copies(row):
        options = configs.options(row)
        config = configs.kind(**copy.deepcopy(options))
        names = [name for name in options if not name.endswith("token")]
        same("a copy holds the same values", COPIES[how](config), config, names)

    configs.cover([s for s in configs.settings() if not table.why_untried(s.name)], copies)
