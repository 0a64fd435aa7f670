"""S3 through boto3, with Hadoop's view of it: directories and globs."""

import io
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from botocore.exceptions import HTTPClientError, IncompleteReadError

from closedsets_core.errors import InputError, RunError
from closedsets_core.runtime.resources import KIB, MIB
from closedsets_core.runtime.threads import map_ordered
from mr_jobs.filesystems.aws import MAX_ATTEMPTS, iter_entries, translate_errors
from mr_jobs.filesystems.base import FileInfo, FileSystem, RangeReader, TransferError, unescape_glob

# Within botocore's pool of ten connections.
_CONCURRENT_REQUESTS = 8
_KEYS_PER_DELETE = 1000
_MAX_LAST_LINE_BYTES = 4 * KIB
# Before release 7.10, EMR marks a directory with an empty object whose key has this suffix.
_DIRECTORY_MARKER = "_$folder$"
_LITERAL_PREFIX = re.compile(r"(?:\\.|[^\\*?\[{])*", re.DOTALL)
_GLOB_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|.", re.DOTALL)


class S3FileSystem(FileSystem):
    """`client` is a boto3 client for S3."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def supports(self, uri: str) -> bool:
        return uri.startswith(("s3://", "s3a://"))

    def list_files(self, glob: str) -> list[FileInfo] | None:
        bucket, pattern = _split_uri(glob)
        pattern = pattern.rstrip("/")
        _check_path(f"{bucket}/{pattern}".removesuffix("/"))
        with translate_errors(f"list {unescape_glob(glob)}"):
            objects = self._list_matches(bucket, pattern)
        # An empty bucket exists, so it is never mistaken for a new directory and then removed.
        if not objects and pattern:
            return None
        root = f"{glob.partition('://')[0]}://{bucket}"
        sizes = {
            entry["Key"]: entry["Size"]
            for entry in objects
            if not entry["Key"].endswith(("/", _DIRECTORY_MARKER))
        }
        for key in sizes:
            _check_path(f"{bucket}/{key}")
            parents = (key[: slash.start()] for slash in re.finditer("/", key))
            if conflict := next(filter(sizes.__contains__, parents), None):
                raise InputError(
                    f"{root}/{conflict} is both a file and a directory, and Hadoop would see only "
                    "one of them. Remove or rename the file."
                )
        return [FileInfo(f"{root}/{key}", size) for key, size in sizes.items()]

    def get_versions(self, files: Sequence[FileInfo]) -> list[str]:
        def get_etag(file: FileInfo) -> str:
            with translate_errors(f"read {file.uri}"):
                return self._client.head_object(**_locate_object(file.uri))["ETag"]

        return list(map_ordered(get_etag, files, _CONCURRENT_REQUESTS))

    def iter_chunks(self, uris: Sequence[str]) -> Generator[bytes, None, None]:
        for uri in uris:
            yield from self._iter_range(uri)

    def open_seekable(self, file: FileInfo) -> IO[bytes]:
        def read_range(start: int, length: int) -> bytes:
            return b"".join(self._iter_range(file.uri, start, start + length))

        return io.BufferedReader(RangeReader(file.size, read_range), 64 * KIB)

    def read_last_lines(self, files: Sequence[FileInfo]) -> Iterator[bytes]:
        def read_last_line(file: FileInfo) -> bytes:
            start = max(0, file.size - _MAX_LAST_LINE_BYTES)
            return b"".join(self._iter_range(file.uri, start, file.size)).splitlines(keepends=True)[
                -1
            ]

        non_empty = [file for file in files if file.size]
        return map_ordered(read_last_line, non_empty, _CONCURRENT_REQUESTS)

    def make_private_directory(self, uri: str) -> None:
        """Do nothing: S3 has no directories, and the bucket's policy controls access."""

    def upload(self, source: Path, uri: str) -> None:
        with translate_errors(f"write {uri}"), open(source, "rb") as content:
            self._client.upload_fileobj(content, *_split_uri(uri))

    def remove(self, uris: Sequence[str]) -> None:
        for uri in uris:
            bucket, key = _split_uri(uri.rstrip("/"))
            assert key, "never remove a whole bucket"
            with translate_errors(f"remove {uri}"):
                keys = [
                    entry["Key"]
                    for root_key in (key, key + _DIRECTORY_MARKER)
                    for entry in self._list_tree(bucket, root_key)
                ]
                for start in range(0, len(keys), _KEYS_PER_DELETE):
                    self._delete_keys(bucket, keys[start : start + _KEYS_PER_DELETE])

    def _iter_range(self, uri: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Yield the bytes from `start` to `stop`, and resume a truncated response.

        botocore retries only until the headers arrive. A resumed request is conditional on the
        ETag, so that it cannot continue with another version of the object.
        """
        request, failure_count = _locate_object(uri), 0
        with translate_errors(f"read {uri}", TransferError):
            while True:
                if start or stop:
                    request["Range"] = f"bytes={start}-{stop - 1 if stop else ''}"
                response = self._client.get_object(**request)
                request["IfMatch"] = response["ETag"]
                stop = start + response["ContentLength"]
                try:
                    with closing(response["Body"]) as body:
                        for chunk in body.iter_chunks(MIB):
                            start += len(chunk)
                            self.bytes_read += len(chunk)
                            failure_count = 0
                            yield chunk
                    return
                except (HTTPClientError, IncompleteReadError):
                    if start == stop:
                        return
                    if (failure_count := failure_count + 1) == MAX_ATTEMPTS:
                        raise

    def _list_matches(self, bucket: str, pattern: str) -> list[dict[str, Any]]:
        prefix = _LITERAL_PREFIX.match(pattern)
        assert prefix
        if prefix[0] == pattern:
            return self._list_tree(bucket, unescape_glob(pattern))
        regex = _compile_glob(pattern)
        objects = self._iter_objects(bucket, unescape_glob(prefix[0]))
        return [entry for entry in objects if regex.match(entry["Key"])]

    def _list_tree(self, bucket: str, key: str) -> list[dict[str, Any]]:
        """List the object `key` and those below it. S3 lists by prefix: `out-2` for `out` too."""
        response = self._client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
        first = response.get("Contents", [])
        descendants = self._iter_objects(bucket, key and f"{key}/") if first else ()
        return [*(entry for entry in first if entry["Key"] == key), *descendants]

    def _iter_objects(self, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
        arguments = {"Bucket": bucket, "Prefix": prefix}
        return iter_entries(self._client, "list_objects_v2", "Contents", **arguments)

    def _delete_keys(self, bucket: str, keys: Sequence[str]) -> None:
        request = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        # The request succeeds even if no key could be deleted.
        if errors := self._client.delete_objects(Bucket=bucket, Delete=request).get("Errors"):
            raise RunError(
                f"Could not remove s3://{bucket}/{errors[0]['Key']} ({errors[0]['Code']}). "
                "Check your AWS permissions."
            )


def _split_uri(uri: str) -> tuple[str, str]:
    """Return the bucket and the key. A key may contain `?`, `#` and `%`, unlike a URL's path."""
    bucket, _, key = uri.partition("://")[2].partition("/")
    return bucket, key


def _locate_object(uri: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), _split_uri(uri), strict=True))


def _check_path(path: str) -> None:
    """Reject a `path` that Hadoop would normalize, and then fail to find."""
    if {"", ".", ".."} & set(path.split("/")):
        raise InputError(f"Hadoop cannot access s3://{path}. Use a key without //, /./ or /../.")


def _compile_glob(glob: str) -> re.Pattern[str]:
    """Return a regex for the keys at or below the matches of `glob`. Wildcards match no slash."""
    parts, depth = [], 0
    for token in _GLOB_TOKEN.findall(glob):
        special = {"*": "[^/]*", "?": "[^/]", "{": "(?:"} | ({",": "|", "}": ")"} if depth else {})
        if token in special:
            parts.append(special[token])
            depth += (token == "{") - (token == "}")
        elif token[0] == "[" and token[1:]:
            parts.append("(?!/)" + re.sub(r"^\[!", "[^", token))
        else:
            parts.append(re.escape(token[-1]))
    try:
        return re.compile("".join(parts) + r"(?:/|\Z)")
    except re.error:
        raise InputError(f"{glob} is neither a file nor a valid glob. Check the URI.") from None
