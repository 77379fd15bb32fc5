from pathlib import Path

import pytest

from trl_compat.errors import BadInputError
from trl_compat.kit.cases import Case
from trl_compat.model.ranges import Ranges
from trl_compat.profiles.matrix_file import load_matrix
from trl_compat.releases.catalogue import Catalogue

CATALOGUE = Catalogue.load()
PROFILE = "version: 1\nprofiles:\n  mine:\n    python: 3.11\n"


@pytest.fixture
def load(tmp_path):
    def load(body):
        (tmp_path / "matrix.yaml").write_text(PROFILE + body)
        return load_matrix(tmp_path / "matrix.yaml", case_ids=None, catalogue=CATALOGUE).profile()

    return load


@pytest.fixture
def around(load):
    def around(strikes, *beside):
        case = Case("bug", "", Path("test_bug.py"), strikes=Ranges(strikes), beside=beside)
        return {plan.label for plan in load('    boundaries: {trl: ">=0.7.7"}').around(case)}

    return around


def test_both_sides_of_each_boundary(around):
    assert around("trl>=0.7.8,<0.10") == {"trl==0.7.7", "trl==0.7.8", "trl==0.9.6", "trl==0.10.1"}


def test_a_bug_that_comes_back(around):
    found = around("trl<0.9 | trl==0.15.0")

    assert found == {f"trl=={v}" for v in ("0.8.6", "0.9.2", "0.14.0", "0.15.0", "0.15.1")}


def test_the_other_packages_stay_inside_and_a_yanked_release_is_passed_over(around):
    assert around("trl<0.12 transformers>=4.46") == {
        "transformers==4.45.2 trl==0.11.4",
        "transformers==4.46.1 trl==0.11.4",
        "transformers==4.46.1 trl==0.12.0",
    }


def test_a_bug_that_nothing_has_cured_runs_on_the_newest(around):
    assert around("trl>=0.5") == {f"trl=={CATALOGUE.releases('trl')[-1].version}"}


def test_companions_never_override_a_bound(around):
    found = around("transformers<4.40", "trl==0.8.1", "transformers==4.36.2")

    assert found == {"transformers==4.39.3 trl==0.8.1", "transformers==4.40.0 trl==0.8.1"}


def test_an_early_date_brings_in_nothing_out_of_scope(around):
    assert around("datasets<2.15") == {"datasets==2.14.7 trl==0.7.7", "datasets==2.15.0 trl==0.7.7"}


def test_a_package_that_is_not_catalogued(around):
    with pytest.raises(BadInputError, match="--package vllm"):
        around("vllm<1")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("    boundaries: {trl: every}\n    axes: {trl: every}", "6: .*Remove 'axes'"),
        ("    axes: {trl: 0.9.6}\n    witnesses: [sft-trains]", "6: .*goes with 'boundaries'"),
        ("    axes: {trl: 0.9.6}\n    variants: [stok]", "6: .*'stock'"),
    ],
)
def test_mistakes(load, body, said):
    with pytest.raises(BadInputError, match=said):
        load(body)
