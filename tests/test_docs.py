import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC_MODULES = [
    "",
    ".auditing",
    ".baselines",
    ".core",
    ".data",
    ".evaluation",
    ".locking",
    ".preparation",
    ".report",
    ".scoring",
    ".study",
    ".validation",
]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("suffix", PUBLIC_MODULES)
def test_every_public_name_exists_and_is_in_the_reference(suffix):
    module = importlib.import_module(f"vbgp_jax{suffix}")
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert [name for name in module.__all__ if name not in listed] == []
    assert all(getattr(module, name) is not None for name in module.__all__)
