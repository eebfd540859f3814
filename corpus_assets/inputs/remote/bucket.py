"""Reach S3 with boto3's own calls, which sign each request and follow a bucket to its region."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from io import BytesIO
from typing import Any

import httpx2
from botocore import exceptions
from urllib3.exceptions import HTTPError

from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.replies import Version
from corpus_assets.inputs.remote.web import Page, Web, connection_failure, failure
from corpus_assets.util import s3

_CHUNK_BYTES = 1 << 18
_BROKEN = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_ABSENT = ("404", "NoSuchKey")
_DENIALS = ("403", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch")
_CURE_FOR_DENIAL = (
    " Check the AWS credentials. For a public bucket set s3_anonymous = true, and for a Requester "
    "Pays bucket set s3_requester_pays = true."
)


class Bucket(Web):
    """Reach an object or a prefix on S3."""

    @contextmanager
    def request(self, method: str, headers: Mapping[str, str]) -> Iterator[httpx2.Response]:
        operation, key = f"{method.lower()}_object", s3.S3Path.of(self.url).key
        with (
            self._calling(operation, Key=key, **headers) as reply,
            closing(reply.get("Body") or BytesIO()) as body,
        ):
            yield _response(reply, iter(lambda: body.read(_CHUNK_BYTES), b""))

    def page(self, prefix: str, is_deep: bool, cursor: str | None) -> Page:
        folder = f"{s3.S3Path.of(self.url).key}/".lstrip("/")
        given = {} if is_deep else {"Delimiter": "/"}
        given |= {"ContinuationToken": cursor} if cursor else {}
        with self._calling("list_objects_v2", Prefix=folder + prefix, **given) as reply:
            found: dict[str, Version | None] = {
                item["Key"].removeprefix(folder): Version(bytes=item["Size"], etag=item.get("ETag"))
                for item in reply.get("Contents", [])
                if not item["Key"].endswith("/")
            }
        folders = (item["Prefix"][len(folder) : -1] for item in reply.get("CommonPrefixes", []))
        return dict.fromkeys(folders) | found, reply.get("NextContinuationToken")

    @contextmanager
    def _calling(self, operation: str, **arguments: str) -> Iterator[Any]:
        options = self.access.s3
        arguments |= {"RequestPayer": "requester"} if options.requester_pays else {}
        try:
            call = getattr(s3.client(options, self.timeout), operation)
            yield call(Bucket=s3.S3Path.of(self.url).bucket, **arguments)
        except exceptions.ClientError as error:
            code, said = error.response["Error"].get("Code"), s3.explained(error.response["Error"])
            said += _CURE_FOR_DENIAL if code in _DENIALS else ""
            raise failure(_response(error.response), said, code in _ABSENT) from None
        except (*_BROKEN, HTTPError) as error:
            raise connection_failure(error) from None
        except (exceptions.BotoCoreError, ValueError) as error:  # ValueError: a bad endpoint
            raise DataError(f"{str(error).rstrip('.')}.") from None


def _response(reply: Any, body: Iterable[bytes] = ()) -> httpx2.Response:
    """Give boto3's reply the shape of any other, so that one piece of code resumes them all."""
    given = reply["ResponseMetadata"]
    status, headers = given["HTTPStatusCode"], given["HTTPHeaders"]
    return httpx2.Response(status, headers=headers, content=body)
