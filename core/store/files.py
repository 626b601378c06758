"""Uploads, tables and models in storage.

Keys start with the project's id, so a service never touches files that its database does not know.
"""

import io
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from obstore.exceptions import BaseError

from core.errors import DamagedError, FairSPError, StorageError, StorageFullError
from core.store.backends import PART_BYTES, Bucket, Folder, Listing

_FULL = ("No space left", "Disk quota exceeded", "File too large", "507 Insufficient")
_HTTP_STATUS = re.compile(r"status code: (\d{3}(?: [A-Z][a-z]+)*)")
_ARRIVING_SECONDS = 0.5
"""How often a slow upload shows that it is still being stored. The sweeper waits 2 or more."""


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
        status = _HTTP_STATUS.search(str(error))
        raise StorageError(status[1] if status else getattr(error, "strerror", None)) from error


class Files:
    def __init__(self, url: str) -> None:
        is_bucket = url.startswith("s3://")
        self._backend = Bucket(url) if is_bucket else Folder(Path(url.removeprefix("file://")))

    def check(self) -> None:
        """Cheap enough for every request."""
        with _translated():
            self._backend.check()

    def probe(self) -> None:
        """Write, read and delete a file."""
        key = f"probe-{secrets.token_hex(8)}"
        self.check()
        self.put(key, b"probe")
        try:
            self.get(key, len(b"probe"))
        finally:
            self.delete(key)

    def works(self) -> bool:
        """Tells a fault of one file from an outage."""
        try:
            self.probe()
        except FairSPError:
            return False
        return True

    def put(self, key: str, content: bytes | memoryview) -> None:
        with _translated():
            self._backend.put(key, content)

    def get(self, key: str, size: int) -> bytes:
        with _translated():
            content = self._backend.get(key)
        if len(content) != size:
            raise DamagedError(
                f"The stored file {key.partition('/')[2]} is damaged: it has {len(content):,} "
                f"bytes, and {size:,} were written. Restore it from a backup, or make it again."
            )
        return content

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), _translated():
            self._backend.delete(key)

    def list(self, folder: str) -> Listing:
        with _translated():
            return self._backend.list(folder)

    def delete_folder(self, folder: str) -> None:
        with _translated():
            self._backend.delete_folder(folder)

    def put_upload(self, folder: str, file: IO[bytes]) -> None:
        """In parts, since an interrupted S3 multipart upload would leave true values where no
        listing shows them."""
        file.seek(0)
        with self._arriving(folder):
            for number in count():
                if not (part := file.read(PART_BYTES)):
                    return
                self.put(f"{folder}/{number}", part)

    @contextmanager
    def _arriving(self, folder: str) -> Iterator[None]:
        """Keep the folder changing, or a sweeper would take it for one that a crash left."""
        done = threading.Event()

        def touch() -> None:
            while not done.wait(_ARRIVING_SECONDS):
                with suppress(FairSPError):
                    self.put(f"{folder}/arriving", b"")

        thread = threading.Thread(target=touch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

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
            size = min(PART_BYTES, self._size - number * PART_BYTES)
            self._part = memoryview(self._files.get(f"{self._folder}/{number}", size))
            self._number = number
        piece = self._part[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
