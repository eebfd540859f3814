"""Give objects on S3 the few methods of a path that the lake uses. Errors are OSErrors."""

import errno
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

CONNECTIONS = 16
_BUFFERED_BYTES = 1 << 16
_ONE_PUT_BYTES = 256 << 20
_CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict")
_PAUSES_SECONDS = (0, 0.5, 1, 2, 4, 8)  # before each further try of a body that broke off
_CURES = {
    ("ExpiredToken", "TokenRefreshRequired", "InvalidToken"): "Renew the AWS credentials.",
    ("InvalidObjectState",): "It is archived. Restore it with `aws s3api restore-object`.",
    ("PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"): (
        "Set AWS_REGION to the bucket's region."
    ),
}
_making = Lock()


class S3Options(NamedTuple):
    """Hold what one source sets beside the usual AWS variables and files."""

    endpoint: str | None = None
    profile: str | None = None
    is_anonymous: bool = False
    requester_pays: bool = False


_USUAL = S3Options()


def client(options: S3Options = _USUAL, timeout: float | None = None) -> Any:
    """Return a client set up by the usual AWS variables and files.

    Without credentials it is anonymous. With a `timeout` it leaves retries to the caller.
    """
    settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    with _making:
        return _client(os.getpid(), settings, options, timeout)  # A fork needs its own connections.


@cache
def _client(process: int, settings: object, options: S3Options, timeout: float | None) -> Any:
    import boto3
    import botocore.config

    region = os.environ.get("AWS_REGION") or None  # boto3 reads only AWS_DEFAULT_REGION.
    session = boto3.Session(region_name=region, profile_name=options.profile)
    is_signed = not options.is_anonymous and session.get_credentials()
    config = botocore.config.Config(
        signature_version="s3v4" if is_signed else botocore.UNSIGNED,
        max_pool_connections=2 * CONNECTIONS,
        connect_timeout=timeout or 10,
        read_timeout=timeout or 60,
        retries={"mode": "standard"} | ({"total_max_attempts": 1} if timeout else {}),
        # The lake has checksums of its own, and not every store knows Amazon's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return session.client("s3", endpoint_url=options.endpoint, config=config)


def explained(error: dict[str, str]) -> str:
    """Word an error of S3: its code, its own message and, if known, the cure."""
    code, said = error.get("Code"), (error.get("Message") or "").rstrip(".")
    cure = next((cure for codes, cure in _CURES.items() if code in codes), "")
    return f"{code}{said and ': '}{said}. {cure}".rstrip()


class Entry(NamedTuple):
    """An entry holds the size and the version of an object."""

    st_size: int
    etag: str


@dataclass(frozen=True, order=True)
class S3Path:
    """An S3 path names an object or a prefix, and acts like a `Path` as far as the lake needs."""

    bucket: str
    key: str

    @classmethod
    def of(cls, url: str) -> "S3Path":
        bucket, _, key = url.partition("://")[2].partition("/")
        return cls(bucket, key.strip("/"))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "S3Path":
        return self.joinpath(name)

    def joinpath(self, *names: str) -> "S3Path":
        return S3Path(self.bucket, "/".join(filter(None, [self.key, *names])))

    def read_bytes(self, start: int = 0, end: int | None = None) -> bytes:
        """Read the whole object, or, if `end` is given, its bytes from `start` to `end`."""
        return self._get({} if end is None else {"Range": f"bytes={start}-{end - 1}"})[0]

    def _get(self, span: dict[str, str]) -> tuple[bytes, str]:
        """Return the content and its ETag. boto3 retries a request, but not a body that breaks."""
        from botocore.exceptions import BotoCoreError

        pauses = iter(_PAUSES_SECONDS)
        with self._calling() as s3:
            while True:
                response = s3.get_object(Bucket=self.bucket, Key=self.key, **span)
                try:
                    return response["Body"].read(), response["ETag"]
                except BotoCoreError:
                    if (pause := next(pauses, None)) is None:
                        raise
                    time.sleep(pause)

    def open(self, mode: str = "rb") -> io.BufferedReader:
        return io.BufferedReader(S3File(self, self.stat().st_size), _BUFFERED_BYTES)

    def stat(self) -> Entry:
        with self._calling() as s3:
            head = s3.head_object(Bucket=self.bucket, Key=self.key)
        return Entry(head["ContentLength"], head["ETag"])

    def etag(self) -> str | None:
        """Return the object's ETag, or None if there is no such object."""
        try:
            return self.stat().etag
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self.etag() is not None

    def unlink(self, missing_ok: bool = True) -> None:
        with self._calling() as s3:
            s3.delete_object(Bucket=self.bucket, Key=self.key)

    def write_bytes(self, content: bytes) -> None:
        with self._calling() as s3:
            s3.put_object(Bucket=self.bucket, Key=self.key, Body=content)

    def swap(self, etag: str | None, content: bytes) -> str:
        """Write the object only if it still has this ETag, or for None is still absent.

        Return the new ETag. Raise FileExistsError if another writer came first.
        """
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        try:
            with self._calling() as s3:
                written = s3.put_object(Bucket=self.bucket, Key=self.key, Body=content, **condition)
                return str(written["ETag"])
        except OSError:
            # If only the reply was lost, boto3's retry has conflicted with our own first write.
            with suppress(OSError):
                found, etag = self._get({})
                if found == content:
                    return etag
            raise

    def upload(self, path: Path) -> None:
        """Copy a local file to this object, in several parts if it is large."""
        if path.stat().st_size <= _ONE_PUT_BYTES:
            with self._calling() as s3, path.open("rb") as file:
                s3.put_object(Bucket=self.bucket, Key=self.key, Body=file)
        else:
            with self._calling() as s3:
                s3.upload_file(str(path), self.bucket, self.key)

    def copy_from(self, origin: "S3Path") -> None:
        """Have the server copy another object to this one."""
        with self._calling() as s3:
            source = {"Bucket": origin.bucket, "Key": origin.key}
            s3.copy_object(Bucket=self.bucket, Key=self.key, CopySource=source)

    def below(self, is_deep: bool = True) -> dict["S3Path", Entry]:
        """List the objects below this prefix, each with its size and ETag."""
        prefix, found = f"{self.key}/".lstrip("/"), {}
        depth = {} if is_deep else {"Delimiter": "/"}
        with self._calling() as s3:
            pages = s3.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=prefix, **depth):
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):
                        found[S3Path(self.bucket, item["Key"])] = Entry(item["Size"], item["ETag"])
        return found

    @contextmanager
    def _calling(self) -> Iterator[Any]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield client()
        except ClientError as error:
            code, said = error.response["Error"].get("Code"), explained(error.response["Error"])
            if code in ("404", "NoSuchKey"):
                raise OSError(errno.ENOENT, "there is no such object", str(self)) from None
            is_denied = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 403
            number = errno.EEXIST if code in _CONFLICTS else errno.EACCES if is_denied else None
            raise OSError(number, f"S3 answered {said}", str(self)) from None
        except (BotoCoreError, Boto3Error, ValueError) as error:  # ValueError: a bad endpoint
            raise OSError(None, str(error), str(self)) from None


class S3File(io.RawIOBase):
    """Read an object on S3 as a file. Each read is one request for just those bytes."""

    def __init__(self, path: S3Path, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1, /) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        data = self._path.read_bytes(self._position, end) if end > self._position else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
