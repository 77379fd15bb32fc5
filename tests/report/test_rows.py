import json

from trl_compat.report.rows import rows


def test_a_row_stands_alone(sample):
    assert next(row for row in rows(sample) if row["outcome"] == "blocked") == {
        "case": "dpo-resume",
        "mode": "single",
        "device": "cuda",
        "variant": "stock",
        "outcome": "blocked",
        "seconds": 0.3,
        "ranks": 1,
        "reason": "ValueError: too many dimensions 'str'",
        "blocked_by": "sft-columns",
        "reused": False,
        "fingerprint": {},
        "stack": "trl==0.9.6 transformers==4.42.3",
        "python": "3.11.9",
        "packages": {
            "trl": "0.9.6",
            "transformers": "4.42.3",
            "torch": "2.3.1+cpu",
            "pillow": "10.4.0",
        },
        "sources": {},
    }


def test_every_result_is_a_row_of_standard_json(sample):
    lines = [json.dumps(row, allow_nan=False) for row in rows(sample)]

    assert len(lines) == len(sample.results)
    assert sum('"loss": [0.693, "inf"]' in line for line in lines) == 1


def test_an_unresolvable_stack_gives_its_pins(sample):
    (row,) = (row for row in rows(sample) if row["outcome"] == "unresolvable")

    assert (row["python"], row["packages"]) == ("3.11", {"trl": "0.12.1", "transformers": "4.36.2"})
