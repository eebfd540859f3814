"""Errors that are the user's to fix. Each message names the cause and, where known, the cure."""


class CorpusError(Exception):
    """Base of every error that this package raises on purpose."""


class ConfigError(CorpusError):
    """The call or corpus.toml is wrong."""


class DataError(CorpusError):
    """An input file or the lake cannot be used as it is."""
