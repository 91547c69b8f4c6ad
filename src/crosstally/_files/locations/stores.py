"""Object stores, through `pyarrow.fs` and its usual credentials. No message shows a URL's user, secret or options."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..._core.errors import InputError
from ..._core.extras import require

#: A secret may hold a slash. A question mark begins options only if a name and "=" follow, and is otherwise a wildcard.
_URL = re.compile(
    r"(?P<scheme>[a-zA-Z][\w+.-]+)://(?P<user>[^/@:]*(?::[^@]*)?@)?(?P<path>.*?)(?P<options>\?\w+=.*)?", re.S
)
#: PyArrow's name for each scheme. Hadoop has two more for S3.
_SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gcs"}
_SECRET_SETTINGS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def is_url(name: str) -> bool:
    return _URL.fullmatch(name) is not None


def without_secrets(name: str) -> str:
    if url := _URL.fullmatch(name):
        return f"{url['scheme']}://{url['path']}"
    return name


class Store(NamedTuple):
    scheme: str
    files: Any
    #: Text that must not be shown.
    secrets: tuple[str, ...]

    @classmethod
    def of(cls, name: str) -> tuple["Store", str]:
        """The store of a URL, and the path within it, which begins with the bucket."""
        url = _URL.fullmatch(name)
        assert url is not None
        scheme = url["scheme"].lower()
        user = url["user"] or ""
        options = url["options"] or ""
        if scheme not in _SCHEMES:
            raise InputError(f"{without_secrets(name)!r} is not an s3:// or gs:// URL.", "download the file first")
        words = [user, options, *re.split("[:@]", user), *re.findall(r"(?:key|secret|token)\w*=([^&]+)", options)]
        store = cls(scheme, None, (*words, *map(unquote, words)))
        path = url["path"].strip("/")
        with store.errors(repr(without_secrets(name))):
            root = f"{_SCHEMES[scheme]}://{user.replace('/', '%2F')}{path.partition('/')[0]}{options}"
            return store._replace(files=require("pyarrow.fs", "files").FileSystem.from_uri(root)[0]), path

    @contextmanager
    def errors(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (OSError, require("pyarrow", "files").ArrowException) as error:
            reason = " ".join(str(error).split())
            for secret in sorted(
                filter(None, (*self.secrets, *map(os.getenv, _SECRET_SETTINGS))), key=len, reverse=True
            ):
                if secret[0].isalnum():
                    reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)
                else:
                    reason = reason.replace(secret, "")
            raise InputError(f"{subject} could not be read from its store: {reason}") from None

    def url(self, path: str) -> str:
        return f"{self.scheme}://{path}"

    def key(self, path: str) -> str:
        """What all the URLs of one file have in common."""
        return f"{self.files.type_name}://{path}"

    def listing(self, path: str) -> tuple[str, dict[str, int]]:
        """The path up to any wildcard, and the size of each file at or below that."""
        fs = require("pyarrow.fs", "files")
        fixed = re.sub(r"/[^/]*[*?\[].*", "", path, flags=re.S)
        bucket = path.partition("/")[0]
        with self.errors(repr(self.url(path))):
            if fixed != path and self.files.get_file_info(path).type != fs.FileType.NotFound:
                # Its name only looks like a glob.
                fixed = path
            found = [self.files.get_file_info(fixed)]
            if found[0].type == fs.FileType.Directory:
                found = self.files.get_file_info(fs.FileSelector(fixed, recursive=True))
            elif not found[0].is_file and self.files.get_file_info(bucket).type == fs.FileType.NotFound:
                raise OSError(f"there is no bucket {bucket!r}.")
        return fixed, {each.path: each.size for each in found if each.is_file}


def fits(parts: list[str], pattern: list[str]) -> bool:
    """Whether a path matches a glob, or lies in a folder that does. Both are cut at their slashes."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return fits(parts, pattern[1:]) or fits(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and fits(parts[1:], pattern[1:])
