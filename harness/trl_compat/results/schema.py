"""The JSON Schema of a results file. `python -m trl_compat.results.schema` prints it."""

from __future__ import annotations

import json
from typing import Any

import msgspec

from trl_compat.results.file import FORMAT, VERSION
from trl_compat.results.record import Results


def schema() -> dict[str, Any]:
    _, records = msgspec.json.schema_components([Results], ref_template="#/$defs/{name}")
    whole = records.pop("Results")
    series = records["Result"]["properties"]["fingerprint"]["additionalProperties"]
    series["items"] = {"anyOf": [series["items"], {"enum": ["nan", "inf", "-inf"]}]}
    header = {"format": {"const": FORMAT}, "version": {"const": VERSION}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"trl-compat results, version {VERSION}",
        "type": "object",
        "properties": header | whole["properties"],
        "required": [*header, *whole["required"]],
        "$defs": records,
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
