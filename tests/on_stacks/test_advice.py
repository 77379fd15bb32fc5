import json


def test_bisect_finds_the_release_that_cured_a_bug(cli, stacks):
    where = ["--package", "transformers", "--range", ">=4.42.4,<=4.43.0", "--stack", stacks[0]]
    done = cli("bisect", "--case", "dpo-wandb-pickle", *where, "--device", "cpu", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["first_bad"], found["first_cured"]) == (0, None, "4.43.0")
    assert {trial["packages"]["torch"] for trial in found["trials"]} == {"2.3.1"}
