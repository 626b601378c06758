"""Uploads, tables and models, in a folder or an S3 bucket.

Keys start with the project's id, so a service never touches files that its database does not know.
"""

import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import IO, Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from core.errors import StorageFullError, UnavailableError

PART_BYTES = 16 * 1024**2
"""An upload is stored in parts, each written in one request. An interrupted S3 multipart upload
would leave true values where no listing shows them."""
_FULL = ("No space left", "Disk quota exceeded", "File too large", "507 Insufficient")


def upload_folder(project_id: str, dataset_id: str = "") -> str:
    return f"{project_id}/uploads/{dataset_id}"


def result_key(project_id: str, job_id: str = "", attempt: int = 0) -> str:
    """Each attempt has a key of its own. With no job, this is the folder of them all."""
    return f"{project_id}/results/{job_id and f'{job_id}-{attempt}'}"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except (BaseError, OSError) as error:
        if any(sign in str(error) for sign in _FULL):
            raise StorageFullError(
                "The storage disk is full. Free some space, and retry."
            ) from error
        raise UnavailableError("File storage does not answer. Try again shortly.") from error


class Files:
    def __init__(self, url: str) -> None:
        self._folder = None if url.startswith("s3://") else Path(url.removeprefix("file://"))
        if self._folder:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._store: Any = LocalStore(self._folder)
        else:
            self._store = from_url(
                url,
                client_options={
                    "connect_timeout": timedelta(seconds=1),
                    "timeout": timedelta(seconds=120),
                    "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() == "true",
                },
                retry_config={"max_retries": 1, "retry_timeout": timedelta(seconds=1)},
            )

    def check(self) -> None:
        if self._folder and not os.access(self._folder, os.W_OK):
            raise UnavailableError("The storage folder is missing or read-only.")
        self.list("health")

    def put(self, key: str, content: bytes | memoryview) -> None:
        with _translated():
            self._store.put(key, content, use_multipart=len(content) > 16 * PART_BYTES)

    def get(self, key: str) -> bytes:
        with _translated():
            return bytes(self._store.get(key).bytes())

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), _translated():
            self._store.delete(key)

    def list(self, folder: str) -> dict[str, float]:
        """Each file's key, and its age in seconds."""
        with _translated():
            found = self._store.list(folder).collect()
        return {file["path"]: time.time() - file["last_modified"].timestamp() for file in found}

    def delete_folder(self, folder: str) -> None:
        for key in self.list(folder):
            self.delete(key)
        if self._folder:
            with suppress(OSError):
                (self._folder / folder).rmdir()

    def delete_unfinished(self, folder: str, age: float) -> None:
        """A killed writer leaves `name#1` in a local folder, which the store never lists."""
        for path in self._folder.glob(f"{folder}/**/*#*") if self._folder else ():
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > age:
                    path.unlink()
                    path.parent.rmdir()

    def put_upload(self, folder: str, file: IO[bytes]) -> None:
        file.seek(0)
        for number in count():
            if not (part := file.read(PART_BYTES)):
                return
            self.put(f"{folder}/{number}", part)

    def open_upload(self, folder: str, size: int) -> IO[bytes]:
        return io.BufferedReader(_Parts(self, folder, size))


class _Parts(io.RawIOBase):
    """An upload's parts as one file, with one part in memory at a time."""

    def __init__(self, files: Files, folder: str, size: int) -> None:
        self._files, self._folder, self._size = files, folder, size
        self._position, self._number, self._part = 0, -1, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, PART_BYTES)
        if number != self._number:
            self._part = memoryview(self._files.get(f"{self._folder}/{number}"))
            self._number = number
        piece = self._part[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
