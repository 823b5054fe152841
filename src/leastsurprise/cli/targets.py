"""The options that take targets from files: tables of margins, and a reference sample."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from leastsurprise.cli.options import FACTS, FileFlags, Names, require_flag
from leastsurprise.facts.margins import Margins
from leastsurprise.files.columns import MissingCodes
from leastsurprise.files.margins import margins_in
from leastsurprise.files.reference import Reference


def _prefixed(prefix: str) -> Parameter:
    """The flags of a file other than the data. Listing them again would only crowd the help."""
    return Parameter(name="*", name_transform=lambda s: prefix + s.replace("_", "-"), show=False)


MarginsFlags = Annotated[FileFlags, _prefixed("margins-")]
LikeFlags = Annotated[FileFlags, _prefixed("like-")]


@Parameter(name="*", group=FACTS)
@dataclass(frozen=True)
class Targets:
    """The files of targets, and what they do not say for themselves."""

    margins: list[Path] = field(default_factory=list)
    "A file of variable, level and target. May be repeated. Takes --margins-sheet and so on."

    like: Path | None = None
    "A reference sample, whose shares are the targets. Takes --like-sheet and so on."

    like_columns: Names = field(default_factory=list)
    'What to match, such as sex "age*region" "mean(income)". By default, the columns in common.'

    like_weights: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    "The reference sample's own weights, or none."

    margins_file: MarginsFlags = field(default_factory=FileFlags)
    like_file: LikeFlags = field(default_factory=FileFlags)

    def files(self) -> list[Path]:
        """Return the files that these options read."""
        return [*self.margins, *([self.like] if self.like else [])]

    def read_margins(self) -> list[Margins]:
        """Return the margins in all the files."""
        own = {f"margins_{name}": value for name, value in vars(self.margins_file).items()}
        require_flag("--margins", self.margins, own)
        return [margins_in(path, self.margins_file.reading("--margins-")) for path in self.margins]

    def reference(self, na: MissingCodes) -> Reference | None:
        """Open the reference sample, if there is one."""
        own = {f"like_{name}": value for name, value in vars(self.like_file).items()}
        chosen = {"like_columns": self.like_columns, "like_weights": self.like_weights}
        require_flag("--like", self.like, chosen | own)
        if self.like is None:
            return None
        reading = self.like_file.reading("--like-")
        return Reference.open(self.like, self.like_columns, self.like_weights, reading, na)
