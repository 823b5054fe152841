"""Let long work say how far it is, without knowing who is watching.

Work calls `advance`. Nothing is shown unless a caller has entered `showing`.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_QUIET_SECONDS = 1.0
_listener: ContextVar[Callable[[str, float | None], None] | None] = ContextVar(
    "listener", default=None
)


def advance(stage: str, done: float | None = None) -> None:
    """Report the current stage, and the share of it that is done if that is known."""
    if listener := _listener.get():
        listener(stage, done)


@contextmanager
def showing() -> Iterator[None]:
    """Draw a bar on standard error, if that is a terminal, once work has taken a second."""
    if _listener.get() or not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    start, lock = time.monotonic(), threading.Lock()
    latest: tuple[str, float | None] = ("Working", None)
    draw: Callable[[str, float | None], None] | None = None

    def redraw() -> None:
        nonlocal draw
        with lock:
            draw = draw or _open_bar(stack)
            draw(*latest)

    def listen(stage: str, done: float | None) -> None:
        nonlocal latest
        latest = stage, done
        if time.monotonic() - start > _QUIET_SECONDS:
            redraw()

    # One long step, such as reading a workbook, reports nothing while it lasts.
    timer = threading.Timer(_QUIET_SECONDS, redraw)
    with ExitStack() as stack:
        stack.callback(_listener.reset, _listener.set(listen))
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _open_bar(stack: ExitStack) -> Callable[[str, float | None], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = stack.enter_context(
        Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    )
    counted, uncounted = (bar.add_task("", total=total, visible=False) for total in (1, None))

    def draw(stage: str, done: float | None) -> None:
        bar.update(counted, description=stage, completed=done, visible=done is not None)
        bar.update(uncounted, description=stage, visible=done is None)

    return draw
