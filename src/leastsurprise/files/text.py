"""Text files: their bytes as UTF-8, and the facts in a facts file."""

import codecs
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from leastsurprise.errors import InputError
from leastsurprise.files.reading import explaining

# In order of preference. Left to choose among all code pages, the detector reads "Peña" as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BEFORE_COMMENT = re.compile(r"""(?:[^#'"`]|'[^']*'|"[^"]*"|`[^`]*`|['"`])*""")


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, or the file itself if it will do; and the codec to write it."""

    utf8: bytes | Path
    encoding: str

    def open(self) -> TextIO:
        """Return the lines, with their own line ends."""
        stream = self.utf8.open("rb") if isinstance(self.utf8, Path) else io.BytesIO(self.utf8)
        return io.TextIOWrapper(stream, encoding="utf-8", newline="")


def read_text(path: Path, encoding: str | None, remedy: str) -> Text:
    """Read a file in the given encoding, or else in UTF-8, UTF-16 or Windows-1252."""
    with explaining("read", path, LookupError, UnicodeError):
        if encoding is None and path.is_file() and _needs_no_conversion(path):
            return Text(path.absolute(), "utf-8")
        content = path.read_bytes()
        encoding = codecs.lookup(encoding or _encoding(content, path, remedy)).name
        if encoding == "utf-8" and content.startswith(codecs.BOM_UTF8):
            encoding = "utf-8-sig"
        return Text(content.decode(encoding).removeprefix("\ufeff").encode(), encoding)


def read_plain(path: Path) -> str:
    """Return the text of a file that a person wrote in an editor."""
    with read_text(path, None, "Save it as UTF-8.").open() as lines:
        return lines.read()


def read_facts(path: Path) -> list[str]:
    """Return the facts in a file: one a line, where a ``#`` outside quotes starts a comment."""
    lines = read_plain(path).splitlines()
    facts = [found[0].strip() for line in lines if (found := _BEFORE_COMMENT.match(line))]
    if not any(facts):
        raise InputError(f"{path} holds no facts. Write one a line, such as: mean(age) = 47.2")
    return [fact for fact in facts if fact]


def _needs_no_conversion(path: Path) -> bool:
    """Polars reads plain UTF-8 straight from the disk, which spares three copies of the file."""
    with suppress(UnicodeError), path.open("rb") as file:
        blocks = iter(partial(file.read, 1 << 18), b"")
        return not any(text.startswith("\ufeff") for text in codecs.iterdecode(blocks, "utf-8"))
    return False


def _encoding(content: bytes, path: Path, remedy: str) -> str:
    from charset_normalizer import from_bytes

    # No threshold: odd characters in a label are no reason to doubt the encoding.
    fits = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"))
    if not fits:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index)
