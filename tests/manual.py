"""The manual's pages, taken apart: their examples, command lines, links and headings."""

import re
import shlex
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

_FENCED = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)
_SHELLS = ("", "sh", "bash", "shell", "console")
_BEFORE_A_PROGRAM = re.compile(r"[;&|($]+|do|time|\w+=.*")


class Example(NamedTuple):
    page: Path
    line: int
    language: str
    runs: bool  # it is not marked `no-run` after its language
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def examples(page, *languages):
    text = page.read_text()
    for block in _FENCED.finditer(text):
        language, _, marks = block[1].partition(" ")
        if language in languages:
            yield Example(page, text.count("\n", 0, block.start()) + 1, language, "no-run" not in marks, block[2])


def prose(page):
    return _FENCED.sub("", page.read_text())


def code_spans(page):
    return [" ".join(span.replace("\\|", "|").split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def command_lines(page):
    """The arguments of each call of `hacasdm` in the page's shell examples."""
    for example in examples(page, *_SHELLS):
        for line in example.text.replace("\\\n", " ").splitlines():
            if "hacasdm " in line:
                lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
                lexer.whitespace_split = True
                words = list(lexer)
                for place, word in enumerate(words):
                    starts = not place or _BEFORE_A_PROGRAM.fullmatch(words[place - 1])
                    if word.endswith("bin/hacasdm") or (word == "hacasdm" and starts):
                        yield list(takewhile(lambda word: word[0] not in ";&|<>)", words[place + 1 :]))


def links(page):
    """Those that lead to no other site."""
    targets = re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]+`", "", prose(page)))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ +(.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}
