"""The manual's commands exist, and a guide that has gone stale is noticed."""

import re

import click
import pytest

from envkit import cli
from tests.support.manual import GUIDES, Reader, blocks_of, first_stale_line, inline, parse_blocks
from tests.support.tools import ROOT


@pytest.mark.parametrize("page", GUIDES)
def test_every_block_of_a_guide_is_run_or_says_why_not(page):
    assert [block for block in blocks_of(page) if "not run" not in block.marks]


@pytest.mark.parametrize("page", GUIDES)
def test_the_commands_and_options_in_a_guides_sentences_exist(page):
    context = click.Context(cli.envkit, **cli.envkit.context_settings)
    spans = [span.content.split() for span in inline(ROOT / page, "code_inline")]
    for _, name, *words in (span for span in spans if span[0] == "envkit" and span[1:]):
        command = cli.envkit.get_command(context, name)
        assert command, name
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if re.match(r"--?\w", word)} <= known, name


@pytest.mark.parametrize(
    ("shown", "stale"),
    [
        (["one  1.5 s", "two of three"], None),
        (["one 20 s", "[...]", "four"], None),
        (["two [...]", "three", "[...]", "four"], None),
        (["one 1.5 s", "three"], "three"),
        (["four", "[...]", "three"], "three"),
        (["two"], "two"),
        (["one 1.5 min"], "one 1.5 min"),
        (["one 7 s"], "one 7 s"),
    ],
)
def test_shown_lines_match_but_for_marked_cuts_and_numbers(shown, stale):
    printed = "before\none 1.5 s\ntwo of three\nthree\nfour\n"
    assert first_stale_line(shown, printed, ["20 s"]) == stale


def follow(text, home):
    Reader(home, {}).follow(parse_blocks(text, "page.md"))


def test_a_page_is_followed_in_one_terminal(tmp_path):
    page = """
```sh
mkdir work && cd work
export WORD=hello
```
<!-- file: say.sh -->
```bash
echo "$WORD from $PWD"; exit 3
```
<!-- not run: it would fail -->
```sh
false
```
<!-- exit: 3 -->
<!-- after: touch ~/done -->
```console
$ bash say.sh
hello from /home/user/work
```
"""
    follow(page, tmp_path)
    assert (tmp_path / "done").exists()


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```", "page.md:1: `false` exited with 1"),
        ("<!-- exit: 1 -->\n```sh\ntrue\n```", "exited with 0"),
        ("```console\n$ echo new\nold\n```", r"did not print\s+old"),
        ("<!-- after: false -->\n```sh\ntrue\n```", "`false` exited"),
        ("```console\nold\n```", "has no command"),
        ("```\nenvkit list\n```", "no mark says why"),
        ("    envkit list", "no mark says why"),
        ("<!-- not run -->\n```sh\ntrue\n```", "needs a value"),
        ("<!-- skip: it -->\n```sh\ntrue\n```", "unknown or repeated mark"),
        ("<!-- slow -->\n\nWords.", "belong to no block"),
    ],
)
def test_a_stale_or_unmarked_block_fails(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path)
