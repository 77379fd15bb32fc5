import re

from trl_compat.report import markdown


def test_the_matrix_and_the_declarations(sample):
    text = markdown.render(sample)

    assert "| sft-columns | `B✓ B✓` | `x. ..` | `~. ?.` |" in text
    assert "| [sft-columns](https://example.org/issues/1) | Raw text" in text
    assert "trl&gt;=0.13 \\| trl&lt;0.5 (ddp only)" in text


def test_many_stacks_run_down_the_page(matrix):
    assert "| trl 0.1.1, transformers 4.36.2 | `✓✓ ✓✓` |\n" in markdown.render(matrix(20, 1))


def test_hostile_text_stays_in_its_cell(hostile):
    lines = markdown.render(hostile).splitlines()

    columns = [len(re.findall(r"(?<!\\)\|", line)) - 1 for line in lines if line.startswith("|")]
    assert columns == [2, 2, 2, 3, 3, 3]
    assert all(line.isprintable() for line in lines)
    assert not re.search(r"<|javascript:|b`c", "".join(lines))


def test_no_results(matrix):
    assert "No results." in markdown.render(matrix(0, 0))
