"""Let long work say how far it is, without knowing who is watching.

Work calls `advance`. Nothing is shown unless a caller has entered `showing`.
"""

import sys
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
    start = time.monotonic()
    draw: Callable[[str, float | None], None] | None = None

    def listen(stage: str, done: float | None) -> None:
        nonlocal draw
        if time.monotonic() - start > _QUIET_SECONDS:
            draw = draw or _open_bar(stack)
            draw(stage, done)

    with ExitStack() as stack:
        stack.callback(_listener.reset, _listener.set(listen))
        yield


def _open_bar(stack: ExitStack) -> Callable[[str, float | None], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = stack.enter_context(
        Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    )
    counted, uncounted = bar.add_task("", total=1), bar.add_task("", total=None)

    def draw(stage: str, done: float | None) -> None:
        bar.update(counted, description=stage, completed=done, visible=done is not None)
        bar.update(uncounted, description=stage, visible=done is None)

    return draw
