"""Recognise wrong files, such as error pages and Git LFS pointers, where the data should be."""

import re

from corpus_assets.spec.methods import HtmlPolicy

_START = rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
_HTML = re.compile(_START + rb"(?:<!--.*?-->\s*)?(?:<!doctype html|<html[\s>])", re.I | re.DOTALL)
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_UNPACK_IT = "this is {}, which is not supported. Unpack it first."
_FAILED_DOWNLOADS = {
    rb"version https://git-lfs\.github\.com/spec/": (
        "this is a Git LFS pointer, not the data. Fetch the data with `git lfs pull`."
    ),
    rb"/annex/objects/\S+\s*\Z": (
        "this is a git-annex pointer, not the data. Fetch the data with `git annex get`."
    ),
    _START + rb"<Error>\s*<Code>|(?:404: )?(?:Entry n|N)ot [Ff]ound\s*\Z": (
        "this is a server's error message, left by a failed download. Download it again."
    ),
}
_OTHER_FORMATS = {
    rb"7z\xbc\xaf\x27\x1c": _UNPACK_IT.format("a 7z archive"),
    rb"Rar!\x1a\x07": _UNPACK_IT.format("a RAR archive"),
    rb"\x04\x22\x4d\x18": _UNPACK_IT.format("LZ4 data"),
    rb"PK\x03\x04": _UNPACK_IT.format("a zip archive inside another packed file"),
    rb"PAR1\x15": 'this is a Parquet file, which kind = "parquet" reads.',
}


def wrong_file_problem(
    name: str, head: bytes, takes_html: HtmlPolicy, takes_any_format: bool = False
) -> str | None:
    """Say what is wrong with an unpacked file, given its first bytes, or return None."""
    for start, problem in (
        _FAILED_DOWNLOADS | ({} if takes_any_format else _OTHER_FORMATS)
    ).items():
        if re.match(start, head):
            return problem
    is_wanted = takes_html == "always" or (
        takes_html == "by name" and name.endswith(_HTML_SUFFIXES)
    )
    if is_wanted or not _HTML.match(head):
        return None
    problem = (
        "this is an HTML page, probably the error page of a failed download. Download it again."
    )
    return problem + (" If it is the data, set allow_html = true." if takes_html != "never" else "")
