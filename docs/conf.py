"""Sphinx's settings. The reference is written anew from docstrings and --help at each build."""

import inspect
import pkgutil
import shutil
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path

import vbgp_jax

project = "vbgp_jax"
release = vbgp_jax.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_copybutton"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "reference/generated/commands.md"]

html_theme = "furo"
html_title = f"vbgp_jax {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
myst_heading_anchors = 3
smartquotes = False  # They would turn the -- of a flag into a dash.

default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types, in plainer words.
autodoc_member_order = "bysource"
napoleon_google_docstring = False
napoleon_use_param = napoleon_use_rtype = False  # Shapes such as (classes,) are no classes to link.
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

GENERATED = Path(__file__).parent / "reference" / "generated"


def public_names():
    """By module. A name that `vbgp_jax` itself has is listed there alone."""
    yield vbgp_jax, vbgp_jax.__all__
    for found in pkgutil.iter_modules(vbgp_jax.__path__, "vbgp_jax."):
        if found.name not in ("vbgp_jax.__main__", "vbgp_jax.cli"):
            module = import_module(found.name)
            if names := [n for n in getattr(module, "__all__", ()) if n not in vbgp_jax.__all__]:
                yield module, names


def write_reference(*_):
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    for module, names in public_names():
        title = module.__name__
        lines = [title, "=" * len(title), "", f".. automodule:: {title}", ""]
        lines += [".. autosummary::", "   :toctree: names", "   :nosignatures:", ""]
        lines += [f"   {name}" for name in names]
        (GENERATED / f"{title}.rst").write_text("\n".join(lines) + "\n", "utf-8")
    command = [sys.executable, "-m", "typer", "vbgp_jax.cli._app", "utils", "docs"]
    page = GENERATED / "commands.md"
    subprocess.run(
        [*command, "--name=vbgp", f"--output={page}"], check=True, stdout=subprocess.PIPE
    )
    text = page.read_text("utf-8")
    page.write_text(text[text.index("\n## ") :], "utf-8")  # Our own title and summary come first.


def is_not_ours(app, kind, name, member, skip, options):
    """scikit-learn documents its own methods, and those of the core's pieces are not public."""
    home = getattr(member, "__module__", None) or ""
    is_method = inspect.isroutine(member) and kind == "class"
    is_ours = home.startswith("vbgp_jax") and not (is_method and home.startswith("vbgp_jax.core"))
    return None if is_ours or isinstance(member, property | cached_property) else True


def drop_docstring_of_type(app, kind, name, value, options, lines):
    """A constant would be described by the docstring of `tuple`."""
    if kind == "data":
        lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", drop_docstring_of_type)
    app.connect("autodoc-skip-member", is_not_ours)
    app.connect("config-inited", write_reference)
