"""The progress bar, on a real terminal."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from leastsurprise import progress

pty = pytest.importorskip("pty")

HIDE_CURSOR, SHOW_CURSOR, ERASE_LINE = "\x1b[?25l", "\x1b[?25h", "\x1b[2K"


def everything_from(screen):
    blocks = []
    with suppress(OSError):  # how Linux says that the other end is closed
        while block := os.read(screen, 65536):
            blocks.append(block)
    os.close(screen)
    return b"".join(blocks).decode()


@pytest.fixture
def on_terminal(run, monkeypatch):
    """Run a command whose standard error is a terminal, and return also what that was sent."""
    monkeypatch.setenv("TERM", "xterm")

    def on_terminal(*arguments, quiet_seconds):
        monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
        screen, device = pty.openpty()
        with ThreadPoolExecutor(1) as pool:
            shown = pool.submit(everything_from, screen)
            with open(device, "w", encoding="utf-8") as terminal, monkeypatch.context() as patch:
                patch.setattr(sys, "stderr", terminal)
                outcome = run("update", "schools.csv", *arguments)
            return outcome, shown.result()

    return on_terminal


def test_long_work_shows_a_bar_that_is_then_erased(on_terminal):
    outcome, shown = on_terminal("mean(api00) = 660", "-o", "[b].csv", "--json", quiet_seconds=0)
    assert outcome.json["facts"][0]["after"] == pytest.approx(660)
    assert "Writing [b].csv" in shown and "━" in shown
    assert shown.rindex(SHOW_CURSOR) > shown.rindex(HIDE_CURSOR) and shown.endswith(ERASE_LINE)


def test_an_error_comes_after_the_bar_has_gone(on_terminal):
    outcome, shown = on_terminal("mean(api00) = 5000", quiet_seconds=0)
    assert outcome.status == 1 and "api00" in shown.rpartition(ERASE_LINE)[2]


def test_quick_work_shows_nothing(on_terminal):
    outcome, shown = on_terminal("mean(api00) = 660", quiet_seconds=600)
    assert (outcome.status, shown) == (0, "")
