"""The manual's Python runs, and its links lead somewhere."""

import re
import runpy
import shutil
from unittest import mock

import pytest

import iarnn_keras as ik
from tests.support import DEMO_FAQ, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", list(filter(extract_python_blocks, PAGES)), ids=lambda page: page.name
)
@pytest.mark.slow
def test_python_blocks_run_and_print_the_documented_output(
    page, tmp_path, monkeypatch, capsys, no_export
):
    shutil.copy(DEMO_FAQ, tmp_path / "faq.csv")
    shutil.copytree(ROOT / "examples/handbook", tmp_path / "handbook")
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(ik.VARIANTS):
        exec("\n".join(extract_python_blocks(page)), {"__name__": "docs"})
    expected = re.findall(r"```\n\n```text\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    assert expected or page.name != "README.md"
    if expected:
        assert capsys.readouterr().out == "".join(expected)


def test_reference_matches_docstrings_and_has_every_public_name():
    reference = runpy.run_path(ROOT / "docs/generate_reference.py")["build_reference"]()
    assert reference == (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    missing = [name for name in ik.__all__ if not re.search(rf"`{name}\b", reference)]
    assert missing == ["__version__"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
