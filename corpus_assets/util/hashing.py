"""This module computes the checksums and digests that the lake records."""

import json
from collections.abc import Iterable

import xxhash


def checksum_of(chunks: Iterable[bytes | memoryview]) -> str:
    checksum = xxhash.xxh3_128()
    for chunk in chunks:
        checksum.update(chunk)
    return checksum.hexdigest()


def digest_of(value: object) -> str:
    return checksum_of([json.dumps(value).encode()])
