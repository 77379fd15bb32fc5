import gzip
import json
import math
from pathlib import Path

import jsonschema
import pytest

from trl_compat import paths
from trl_compat.results import file
from trl_compat.results.schema import schema

DOCUMENTED = json.loads(paths.shipped("docs/results.schema.json").read_text())
RELEASED = Path(__file__).with_name("version-1.json")


def test_the_documented_schema_is_that_of_the_records():
    assert json.loads(json.dumps(schema())) == DOCUMENTED


@pytest.mark.parametrize(
    ("path", "opened"),
    [(RELEASED, open), (paths.shipped("reports/published/reported.json.gz"), gzip.open)],
)
def test_real_files_fit_it(path, opened):
    with opened(path, "rb") as stream:
        jsonschema.validate(json.load(stream), DOCUMENTED)


def test_numbers_that_json_lacks_fit_it(make, tmp_path):
    diverged = make.result("pass", "contract", fingerprint={"losses": [math.nan, -math.inf, 1.0]})
    file.write(make.results(diverged, shard=(1, 2)), tmp_path / "results.json")

    jsonschema.validate(json.loads((tmp_path / "results.json").read_text()), DOCUMENTED)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda document: document.update(version=2),
        lambda document: document.pop("stacks"),
        lambda document: document["results"][0].update(outcome="passed"),
        lambda document: document["results"][0].pop("mode"),
    ],
)
def test_a_spoilt_file_does_not(spoil):
    document = json.loads(RELEASED.read_text())
    spoil(document)

    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, DOCUMENTED)
