"""The two places where files can be stored: a local folder, or an S3 bucket.

Both have the same methods. A file is named by its key, a relative path such as
`PROJECT/results/JOB-1`.
"""

import os
import shutil
from collections.abc import Hashable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from obstore.store import from_url

PART_BYTES = 16 * 1024**2
"""The most bytes that are sent to a bucket in one request. Uploads are stored in parts of this
size, so it is part of the stored format."""
SILENCE = timedelta(seconds=120)
"""How long a transfer to or from a bucket may stall before it fails. A large file may take far
longer than this, as long as it keeps moving."""
Listing = dict[str, Hashable]
"""A map from each file's key to its time of modification, which changes when it is written."""


class Folder:
    """File storage in a folder, on a local or shared disk."""

    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._root = root

    def check(self) -> None:
        """Raise OSError if the root folder is missing or cannot be written to."""
        if not os.access(self._root, os.W_OK):
            raise OSError("The storage folder is missing or read-only.")

    def put(self, key: str, content: bytes | memoryview) -> None:
        """Write a file and flush it to the disk, so that the database may then refer to it."""
        self.check()
        path = self._root / key
        new_folder_count = sum(not folder.exists() for folder in path.parents)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        # Flush the file, each new folder, and the existing folder that gained an entry.
        for written in [path, *path.parents[: new_folder_count + 1]]:
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def get(self, key: str) -> bytes:
        """Return a file's content.

        A missing file raises FileNotFoundError, and a missing root folder a plain OSError.
        """
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            self.check()  # The whole folder may be away.
            raise

    def delete(self, key: str) -> None:
        """Delete a file, or raise FileNotFoundError if there is none."""
        (self._root / key).unlink()

    def delete_folder(self, folder: str) -> None:
        """Delete a folder with everything in it, if it exists."""
        self.check()
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def list(self, folder: str) -> Listing:
        """List the files under a folder, at any depth."""
        listing: Listing = {}
        for parent, _, names in os.walk(self._root / folder):
            for path in map(Path(parent).joinpath, names):
                with suppress(FileNotFoundError):
                    listing[path.relative_to(self._root).as_posix()] = path.lstat().st_mtime_ns
        return listing


class Bucket:
    """File storage in an S3 bucket. It retries only once, so that an outage is noticed quickly."""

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
        """Raise an error if the bucket does not answer a request for a listing."""
        self.list("health")

    def put(self, key: str, content: bytes | memoryview) -> None:
        """Write a file, as a multipart upload if it is larger than `PART_BYTES`."""
        in_parts = len(content) > PART_BYTES
        self._store.put(
            key, content, use_multipart=in_parts, chunk_size=PART_BYTES, max_concurrency=2
        )

    def get(self, key: str) -> bytes:
        """Return a file's content, or raise FileNotFoundError if there is none."""
        return bytes(self._store.get(key).bytes())

    def delete(self, key: str) -> None:
        """Delete a file."""
        self._store.delete(key)

    def delete_folder(self, folder: str) -> None:
        """Delete every file whose key is under a folder."""
        for key in self.list(folder):
            with suppress(FileNotFoundError):
                self.delete(key)

    def list(self, folder: str) -> Listing:
        """List the files under a folder, at any depth."""
        return {file["path"]: file["last_modified"] for file in self._store.list(folder).collect()}
