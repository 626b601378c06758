"""The two places where files can be: a folder, or an S3 bucket."""

import os
import shutil
from collections.abc import Hashable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from obstore.store import from_url

PART_BYTES = 16 * 1024**2
"""The most that is sent to a bucket in one request."""
SILENCE = timedelta(seconds=120)
"""A transfer may take any time, for as long as it never stands still for this long."""
Listing = dict[str, Hashable]
"""Each file's key, with something that changes whenever it is written."""


class Folder:
    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._root = root

    def check(self) -> None:
        if not os.access(self._root, os.W_OK):
            raise OSError("The storage folder is missing or read-only.")

    def put(self, key: str, content: bytes | memoryview) -> None:
        """It is on the disk when this returns, so the database may then refer to it."""
        self.check()
        path = self._root / key
        new_folders = sum(not folder.exists() for folder in path.parents)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        for written in [path, *path.parents[: new_folders + 1]]:
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def get(self, key: str) -> bytes:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            self.check()  # The whole folder may be away.
            raise

    def delete(self, key: str) -> None:
        (self._root / key).unlink()

    def delete_folder(self, folder: str) -> None:
        self.check()
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def list(self, folder: str) -> Listing:
        found: Listing = {}
        for parent, _, names in os.walk(self._root / folder):
            for path in map(Path(parent).joinpath, names):
                with suppress(FileNotFoundError):
                    found[path.relative_to(self._root).as_posix()] = path.lstat().st_mtime_ns
        return found


class Bucket:
    def __init__(self, url: str) -> None:
        self._store = from_url(
            url,
            client_options={
                "connect_timeout": timedelta(seconds=1),
                "read_timeout": SILENCE,
                "timeout": timedelta(days=1),
                "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() == "true",
            },
            retry_config={"max_retries": 1, "retry_timeout": timedelta(seconds=1)},
        )

    def check(self) -> None:
        self.list("health")

    def put(self, key: str, content: bytes | memoryview) -> None:
        in_parts = len(content) > PART_BYTES
        self._store.put(
            key, content, use_multipart=in_parts, chunk_size=PART_BYTES, max_concurrency=2
        )

    def get(self, key: str) -> bytes:
        return bytes(self._store.get(key).bytes())

    def delete(self, key: str) -> None:
        self._store.delete(key)

    def delete_folder(self, folder: str) -> None:
        for key in self.list(folder):
            with suppress(FileNotFoundError):
                self.delete(key)

    def list(self, folder: str) -> Listing:
        return {file["path"]: file["last_modified"] for file in self._store.list(folder).collect()}
