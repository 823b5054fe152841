import io
import threading

from leastsurprise import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_slow_step_gets_a_bar_on_a_terminal(monkeypatch):
    opened = threading.Event()
    stages = []
    monkeypatch.setattr("sys.stderr", Terminal())
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.01)
    monkeypatch.setattr(
        progress, "_open_bar", lambda _: lambda stage, done: (stages.append(stage), opened.set())
    )
    with progress.showing():
        progress.advance("Reading")
        assert opened.wait(10)
        progress.advance("Solving", 0.5)
    assert stages[-1] == "Solving"


def test_nothing_is_shown_elsewhere(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.showing():
        progress.advance("Solving")
    assert capsys.readouterr().err == ""
