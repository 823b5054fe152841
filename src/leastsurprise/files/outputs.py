"""Write a run's files all together or not at all, and never over one of its inputs."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from leastsurprise.errors import InputError
from leastsurprise.files.reading import explaining

Writer = Callable[[Path], object]


def check_output(
    option: str, path: Path, suffixes: Collection[str], spared: Iterable[Path] = ()
) -> None:
    """Refuse, before any work is done, a name that cannot be written or is one of `spared`."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{option} {path}: the name must end in one of {', '.join(suffixes)}.")
    with explaining("write", path):
        if not path.parent.is_dir():
            raise InputError(f"{option} {path}: there is no folder {path.parent}.")
        if not path.exists():
            return
        if not path.is_file() or not os.access(path, os.W_OK):
            raise InputError(f"{option} {path}: that is not a file which can be replaced.")
        if any(other.exists() and path.samefile(other) for other in spared):
            raise InputError(f"{option} {path} would overwrite an input. Choose another name.")


def write_all(writers: Mapping[Path, Writer]) -> None:
    """Let each writer fill a draft beside its file, then put all the drafts in place."""
    with ExitStack() as folders:
        drafts = {}
        for path, write in writers.items():
            with explaining("write", path):
                folder = TemporaryDirectory(prefix=".leastsurprise-", dir=path.resolve().parent)
                drafts[path] = Path(folders.enter_context(folder), path.name)
                write(drafts[path])
        with ExitStack() as undo:
            for count, (path, draft) in enumerate(drafts.items(), 1):
                with explaining("write", path):
                    _put_in_place(draft, path.resolve(), undo, last=count == len(drafts))
            undo.pop_all()


def _put_in_place(draft: Path, path: Path, undo: ExitStack, *, last: bool) -> None:
    """Replace a file, and keep the old one within reach while a later one may still fail."""
    if not path.exists():
        undo.callback(path.unlink, missing_ok=True)
    else:
        shutil.copymode(path, draft)
        if not last:
            old = path.replace(draft.with_suffix(".old"))
            undo.callback(old.replace, path)
    draft.replace(path)
