"""Store and read uploads, prepared tables and models, in a folder or an S3 bucket.

A file is named by its key, a relative path. Keys start with the project's id, so a service never
touches files that its database does not know. An upload is a user's file as it was sent, kept in
numbered parts until a worker has read it. The sweeper is a background thread that deletes the files
that crashes leave behind.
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

_DISK_FULL_PHRASES = ("No space left", "Disk quota exceeded", "File too large", "507 Insufficient")
"""The phrases with which the operating system or an S3 server says that it has no room."""
_HTTP_STATUS = re.compile(r"status code: (\d{3}(?: [A-Z][a-z]+)*)")
"""Finds the HTTP status, such as "403 Forbidden", in the text of an S3 error."""
_KEEP_ALIVE_SECONDS = 0.5
"""How often a slow upload shows that it is still being stored. The sweeper waits 2 seconds or more
before it takes an upload for abandoned."""


def upload_folder(project_id: str, dataset_id: str = "") -> str:
    """Return the folder of a dataset's upload, or with no dataset that of all the project's."""
    return f"{project_id}/uploads/{dataset_id}"


def result_key(project_id: str, job_id: str = "", attempt: int = 0) -> str:
    """Return the key of the table or model that one attempt at a job writes.

    Each attempt has a separate key, so none overwrites another's file. With no job, this is the
    folder of all the project's results.
    """
    name = f"{job_id}-{attempt}" if job_id else ""
    return f"{project_id}/results/{name}"


@contextmanager
def _as_storage_errors() -> Iterator[None]:
    """Turn a backend's errors into StorageFullError or StorageError, which users may see.

    FileNotFoundError passes through unchanged.
    """
    try:
        yield
    except FileNotFoundError:
        raise
    except (BaseError, OSError) as error:
        if any(phrase in str(error) for phrase in _DISK_FULL_PHRASES):
            raise StorageFullError(
                "The storage disk is full. Free some space, and retry."
            ) from error
        status = _HTTP_STATUS.search(str(error))
        raise StorageError(status[1] if status else getattr(error, "strerror", None)) from error


class Files:
    """The service's file storage: a bucket for an `s3://` URL, and otherwise a folder."""

    def __init__(self, url: str) -> None:
        is_bucket = url.startswith("s3://")
        self._backend = Bucket(url) if is_bucket else Folder(Path(url.removeprefix("file://")))

    def check(self) -> None:
        """Raise StorageError if storage is out of reach. It is cheap enough for every request."""
        with _as_storage_errors():
            self._backend.check()

    def probe(self) -> None:
        """Test storage fully, by writing, reading and deleting a small file."""
        key = f"probe-{secrets.token_hex(8)}"
        self.check()
        self.put(key, b"probe")
        try:
            self.get(key, len(b"probe"))
        finally:
            self.delete(key)

    def works(self) -> bool:
        """Return whether `probe` succeeds, which tells a fault in one file from an outage."""
        try:
            self.probe()
        except FairSPError:
            return False
        return True

    def put(self, key: str, content: bytes | memoryview) -> None:
        """Store a file under a key."""
        with _as_storage_errors():
            self._backend.put(key, content)

    def get(self, key: str, size: int) -> bytes:
        """Return a file's content. Refuse it as damaged unless it is `size` bytes long."""
        with _as_storage_errors():
            content = self._backend.get(key)
        if len(content) != size:
            raise DamagedError(
                f"The stored file {key.partition('/')[2]} is damaged: it has {len(content):,} "
                f"bytes, and {size:,} were written. Restore it from a backup, or make it again."
            )
        return content

    def delete(self, key: str) -> None:
        """Delete a file, if it exists."""
        with suppress(FileNotFoundError), _as_storage_errors():
            self._backend.delete(key)

    def list(self, folder: str) -> Listing:
        """Return the key and time of modification of every file under a folder."""
        with _as_storage_errors():
            return self._backend.list(folder)

    def delete_folder(self, folder: str) -> None:
        """Delete every file under a folder."""
        with _as_storage_errors():
            self._backend.delete_folder(folder)

    def put_upload(self, folder: str, file: IO[bytes]) -> None:
        """Store an upload in a folder, as separate files numbered from 0.

        An upload may hold sensitive values, such as people's sex, that have no privacy noise added
        yet. So an S3 multipart upload is not used: if one were interrupted, it would leave those
        values where no listing shows them, so nothing would erase them.
        """
        file.seek(0)
        with self._keeping_alive(folder):
            for number in count():
                if not (part := file.read(PART_BYTES)):
                    return
                self.put(f"{folder}/{number}", part)

    @contextmanager
    def _keeping_alive(self, folder: str) -> Iterator[None]:
        """Rewrite an empty file in the folder again and again, for as long as the block runs.

        The sweeper would otherwise take the unchanging folder for one that a crash left behind.
        """
        done = threading.Event()

        def touch() -> None:
            while not done.wait(_KEEP_ALIVE_SECONDS):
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
        """Open the parts of an upload of `size` bytes as one seekable file."""
        return io.BufferedReader(_PartsReader(self, folder, size))


class _PartsReader(io.RawIOBase):
    """A reader that presents an upload's parts as one file, with one part in memory at a time."""

    def __init__(self, files: Files, folder: str, size: int) -> None:
        self._files = files
        self._folder = folder
        self._size = size
        self._position = 0
        self._part_number = -1
        self._part = memoryview(b"")

    def readable(self) -> bool:
        """Tell `io` that this file can be read."""
        return True

    def seekable(self) -> bool:
        """Tell `io` that this file supports `seek`."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move to a position in the whole upload, and return that position."""
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` from the current part, and return how many bytes were copied."""
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, PART_BYTES)
        if number != self._part_number:
            size = min(PART_BYTES, self._size - number * PART_BYTES)
            self._part = memoryview(self._files.get(f"{self._folder}/{number}", size))
            self._part_number = number
        piece = self._part[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
