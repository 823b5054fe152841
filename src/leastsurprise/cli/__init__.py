"""The command line."""

from leastsurprise.cli.app import main

__all__ = ["main"]
