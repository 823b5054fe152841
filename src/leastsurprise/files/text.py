"""Text files: their bytes as UTF-8, and the facts in a facts file."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from leastsurprise.errors import InputError
from leastsurprise.files.reading import explaining

# In order of preference. Left to choose among all code pages, the detector reads "Peña" as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 8_000_000
_BEFORE_COMMENT = re.compile(r"""(?:[^#'"`]|'[^']*'|"[^"]*"|`[^`]*`|['"`])*""")


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, or the file itself if it will do; and the codec to write it."""

    utf8: bytes | Path
    encoding: str
    remedy: str

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Give the lines, with their own line ends."""
        stream = self.utf8.open("rb") if isinstance(self.utf8, Path) else io.BytesIO(self.utf8)
        try:
            with io.TextIOWrapper(stream, encoding="utf-8", newline="") as lines:
                yield lines
        except UnicodeError as error:
            raise InputError(f"{self.utf8!s} is not all in UTF-8. {self.remedy}") from error


def read_text(path: Path, encoding: str | None, remedy: str) -> Text:
    """Read a file in the given encoding, or else in UTF-8, UTF-16 or Windows-1252."""
    with explaining("read", path, LookupError, UnicodeError), path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES) + file.readline()
        codec = codecs.lookup(encoding or _encoding(start, path, remedy)).name
        if codec == "utf-8" and start.startswith(codecs.BOM_UTF8):
            codec = "utf-8-sig"
        if codec == "utf-8" and path.is_file():  # Polars reads that straight from the disk
            return Text(path.absolute(), codec, remedy)
        content = (start + file.read()).decode(codec)
        return Text(content.removeprefix("\ufeff").encode(), codec, remedy)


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


def _encoding(start: bytes, path: Path, remedy: str) -> str:
    from charset_normalizer import from_bytes

    sample = start + b"\0" * (len(start) % 2)  # in UTF-16, a line end has a second byte
    # No threshold: odd characters in a label are no reason to doubt the encoding.
    fits = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=float("inf"))
    if not fits:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index)
