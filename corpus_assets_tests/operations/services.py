"""Rules by which a `Site` answers as the Hugging Face Hub or S3 does.

The Hub's follow what huggingface_hub reads. S3's follow its API reference and its list of errors.
"""

import hashlib
import json
import re
from urllib.parse import parse_qsl, unquote, urlsplit

PAGE = 40


def hub_error(status, code, said):
    headers = {"X-Error-Code": code, "X-Error-Message": said}
    return {"status": status, "headers": headers, "text": json.dumps({"error": said}).encode()}


def children(paths, folder, is_deep):
    """Each path below a folder, cut after its first slash unless the listing is deep."""
    rests = (path.removeprefix(folder) for path in paths if path.startswith(folder))
    return sorted({folder + (r if is_deep else "".join(r.partition("/")[:2])) for r in rests})


class Hub:
    """The data set org/set. A file of over 100 bytes is in LFS, and comes from the CDN."""

    def __init__(self, cdn):
        self.cdn, self.files, self.revision, self.refusal = cdn, {}, "main", None

    def __call__(self, asked):
        url = urlsplit(asked.path)
        if not (found := re.fullmatch(r"(?:/api)?/datasets/org/set/(\w+)/([^/]+)/?(.*)", url.path)):
            return None
        action, revision, path = map(unquote, found.groups())
        if self.refusal:
            return self.refusal
        if revision != self.revision:
            return hub_error(404, "RevisionNotFound", f"Invalid rev id: {revision}")
        answer = self._tree(path, url) if action == "tree" else self._file(path)
        return answer or hub_error(404, "EntryNotFound", "Entry not found")

    def _entry(self, path):
        if path.endswith("/"):
            return {"type": "directory", "oid": "0" * 40, "size": 0, "path": path[:-1]}
        content = self.files[path]
        oid = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        entry = {"type": "file", "oid": oid, "size": len(content), "path": path}
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        return entry | ({"oid": "1" * 40, "lfs": lfs} if len(content) > 100 else {})

    def _tree(self, folder, url):
        query = dict(parse_qsl(url.query))
        paths = children(self.files, f"{folder}/".lstrip("/"), query["recursive"] == "true")
        start, headers = int(query.get("cursor", 0)), {}
        if paths[start + PAGE :]:
            rest = f"recursive={query['recursive']}&cursor={start + PAGE}"
            headers["Link"] = f'<https://huggingface.co{url.path}?{rest}>; rel="next"'
        body = json.dumps([self._entry(path) for path in paths[start : start + PAGE]]).encode()
        return paths and {"body": body, "headers": headers}

    def _file(self, path):
        if path not in self.files:
            return None
        if "lfs" not in (entry := self._entry(path)):
            return {"body": self.files[path], "headers": {"ETag": f'W/"{entry["oid"]}"'}}
        oid = entry["lfs"]["oid"]
        self.cdn.files[f"/{oid}"] = self.files[path]
        headers = {"Location": f"{self.cdn.url}/{oid}?Signature=s", "X-Linked-ETag": f'"{oid}"'}
        return {"status": 302, "headers": headers}


class Store:
    """The bucket `b`, whose objects are the site's files below /b/."""

    def __init__(self, site):
        self.site, self.region, self.requester_pays = site, None, False

    def __call__(self, asked):
        url = urlsplit(asked.path)
        if self.region and f"/{self.region}/s3/" not in asked.headers["Authorization"]:
            headers = {"x-amz-bucket-region": self.region}
            return {
                "status": 400,
                "error": "IllegalLocationConstraintException",
                "headers": headers,
            }
        if self.requester_pays and asked.headers.get("x-amz-request-payer") != "requester":
            return {"status": 403, "error": "AccessDenied", "message": "Access Denied"}
        if url.path == "/b":
            return self._listing(dict(parse_qsl(url.query)))
        if url.path not in self.site.files:
            return {"status": 404, "error": "NoSuchKey" if "/b/" in url.path else "NoSuchBucket"}
        return None

    def _listing(self, query):
        prefix, start = query.get("prefix", ""), int(query.get("continuation-token", 0))
        keys = children([path[3:] for path in self.site.files], prefix, "delimiter" not in query)
        parts = [self._entry(key) for key in keys[start : start + PAGE]]
        if keys[start + PAGE :]:
            parts.append(f"<NextContinuationToken>{start + PAGE}</NextContinuationToken>")
        parts.append(f"<IsTruncated>{str(bool(keys[start + PAGE :])).lower()}</IsTruncated>")
        return {"body": f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode()}

    def _entry(self, key):
        if key.endswith("/"):
            return f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
        content = self.site.files[f"/b/{key}"]
        about = f'<Size>{len(content)}</Size><ETag>"{hashlib.md5(content).hexdigest()}"</ETag>'
        return f"<Contents><Key>{key}</Key>{about}</Contents>"
