"""Choose the command, and turn its outcome into an exit status."""

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from cyclopts import App, ArgumentCollection, CycloptsError, Parameter

from leastsurprise import __version__, progress
from leastsurprise.errors import Error, InputError

NO_ANSWER, BAD_INPUT = 1, 2

# Each is the function of that name in the module of that name, imported only if it is run.
_COMMANDS = {
    "maxent": "Find the distribution of greatest entropy that meets the facts.",
    "update": "Weight the rows of a file so that the facts hold.",
    "balance": "Weight a study's arms so that their covariates agree, and estimate effects.",
}
_KEYWORD = re.compile(
    r"\b(?:(?:prior_strength|(?:ratio|weight)_bounds|constant_within|replicate_weights)\b"
    r"|(?:missing|population|cap|hold|separately|already|method)(?==))"
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 if done, 1 if no answer exists or none was found, 2 for bad input."""
    if arguments is None:
        _prepare_process()
    try:
        with progress.showing():
            printout = _app()(arguments)
        if printout is not None:
            print(printout, flush=True)
    except (CycloptsError, InputError) as error:
        return _fail(error, BAD_INPUT)
    except Error as error:
        return _fail(error, NO_ANSWER)
    except BrokenPipeError:  # as after "| head"; without this, Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _prepare_process() -> None:
    """Print in any locale, and make the choices that suit a process with one short job."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads leave the cores to Polars
    gc.set_threshold(200_000)  # imports leave many objects for good
    atexit.register(gc.freeze)


def _app() -> App:
    app = App(
        name="leastsurprise",
        help="Find the distribution that meets new facts and adds the least surprise.",
        help_format="plaintext",
        version=__version__,
        config=_from_options_file,
        default_parameter=Parameter(negative=(), json_list=False, show_default=False),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
    )
    for name, summary in _COMMANDS.items():
        app.command(f"leastsurprise.cli.{name}:{name}", help=summary)
    return app


def _from_options_file(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Fill in what the command line left out from the file that --options names."""
    named = [
        token.value for each in arguments if "--options" in each.names for token in each.tokens
    ]
    if not named:
        return
    import tomllib

    from cyclopts.config import Dict

    from leastsurprise.files.reading import explaining
    from leastsurprise.files.text import read_plain

    path = Path(named[0])
    with explaining("read", path, tomllib.TOMLDecodeError):
        options = tomllib.loads(read_plain(path))
    for command in commands:  # a table named for the command adds to what all commands share
        if isinstance(own := options.get(command), dict):
            options |= own
    Dict(options, source=str(path), use_commands_as_keys=False)(app, commands, arguments)


def _fail(error: Exception, status: int) -> int:
    from leastsurprise.report.wording import visible

    lines = str(error).split("\n")
    # The library's messages name its keywords.
    for name in dict.fromkeys(_KEYWORD.findall(str(error)) if isinstance(error, Error) else []):
        if (flag := "--" + name.replace("_", "-")) not in str(error):
            lines.append(f"On the command line, {name} is {flag}.")
    print("\n".join(map(visible, lines)), file=sys.stderr)
    return status
