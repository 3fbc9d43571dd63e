"""The examples of the README and the manual. Sphinx's strict build checks the manual's links."""

import re
from pathlib import Path

import pytest
import typer
from manual import PAGES, ROOT, assert_shown, blocks, commands

from vbgp_jax.cli import main
from vbgp_jax.cli._app import app
from vbgp_jax.data import write_example

README, *_ = PAGES
# The paper's sampler amplifies rounding, so its errors move with the processor.
TOLERANCES = {"paper.md": 0.5}


def name(page):
    return page.relative_to(ROOT).as_posix()


def is_typed_in_full(page):
    return page == README or page.parent.name == "tutorials"


def all_commands(page):
    return [own for language, text in blocks(page) if language == "sh" for own in commands(text)]


def has_its_files(arguments):
    """A how-to page also shows commands for files that only its reader has."""
    inputs = arguments[: arguments.index("--out")] if "--out" in arguments else arguments
    files = re.findall(r"(?:^|[ =])([\w/-]+\.[a-zA-Z][\w.]*)", " ".join(inputs))
    return bool(files) and all(Path(file).exists() for file in files)


def vbgp(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0, arguments


def with_examples():
    for page in PAGES:
        if is_typed_in_full(page) or any("study/" in " ".join(c) for c in all_commands(page)):
            yield pytest.param(page, marks=[pytest.mark.manual, pytest.mark.timeout(900)])
        elif "python" in dict(blocks(page)):
            yield page


@pytest.mark.parametrize("page", list(with_examples()), ids=name)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if not is_typed_in_full(page):
        write_example("study")
    namespace, out, err = {"__name__": "example"}, "", ""
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, name(page), "exec"), namespace)
        elif language == "sh":
            for arguments in commands(text):
                # The colon data would have to be downloaded.
                if "colon" not in arguments if is_typed_in_full(page) else has_its_files(arguments):
                    vbgp(arguments)
        elif language == "text":
            new = capsys.readouterr()
            out, err = (new.out, new.err) if any(new) else (out, err)
            assert_shown(text, err + out, tolerance=TOLERANCES.get(page.name, 0.05))


@pytest.mark.parametrize("page", list(filter(all_commands, PAGES)), ids=name)
def test_every_command_has_valid_flags(page):
    known = typer.main.get_command(app).commands
    for command, *arguments in all_commands(page):
        if not command.startswith("--") and "--help" not in arguments:
            assert known[command].make_context(command, arguments).args == []


def test_the_links_of_the_readme_lead_to_files():
    targets = re.findall(r'(?:\]\(|src=")(?!https?:|#)([^)#"]+)', README.read_text("utf-8"))
    assert len(targets) > 10
    assert [target for target in targets if not (ROOT / target).exists()] == []


@pytest.mark.parametrize("shown", ["error 9.0%", "loss 12.5%", "of 8\n...\nerror 12.5%"])
def test_stale_output_is_noticed(shown):
    printed = "The error 12.4%\nof 8 samples."
    assert_shown("error 12.5% of\n...\nsamples.", printed, tolerance=0.05)
    with pytest.raises(AssertionError):
        assert_shown(shown, printed, tolerance=0.05)
