"""Text files: their bytes as UTF-8, and the facts in a facts file."""

import codecs
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from leastsurprise.errors import InputError
from leastsurprise.files.reading import explaining

# In order of preference. Left to choose among all code pages, the detector reads "Peña" as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BEFORE_COMMENT = re.compile(r"""(?:[^#'"`]|'[^']*'|"[^"]*"|`[^`]*`|['"`])*""")


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, and the codec that writes it as it was."""

    utf8: bytes
    encoding: str

    def open(self) -> TextIO:
        """Return the lines, with their own line ends."""
        return io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8", newline="")


def read_text(path: Path, encoding: str | None, remedy: str) -> Text:
    """Read a file in the given encoding, or else in UTF-8, UTF-16 or Windows-1252."""
    with explaining("read", path, LookupError, UnicodeError):
        content = path.read_bytes()
        codec = codecs.lookup(encoding or _encoding(content, path, remedy)).name
        if codec == "utf-8" and content.startswith(codecs.BOM_UTF8):
            codec = "utf-8-sig"
        if codec != "utf-8" or encoding:  # a large file that needs no conversion is not copied
            content = content.decode(codec).removeprefix("\ufeff").encode()
        return Text(content, codec)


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


def _encoding(content: bytes, path: Path, remedy: str) -> str:
    from charset_normalizer import from_bytes

    # No threshold: odd characters in a label are no reason to doubt the encoding.
    fits = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"))
    if not fits:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index)
