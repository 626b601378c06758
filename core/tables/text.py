"""Turn a stream of bytes into blocks of UTF-8, so that no file is held in memory whole."""

import codecs
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from core.errors import InputError

BLOCK_BYTES = 4 * 1024**2
"""How many bytes are read at a time. Larger blocks take fewer calls and more memory."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""The encodings that are tried, in order of preference. Almost any bytes are valid Windows-1252, so
it comes last."""
_NOT_TEXT = (
    "The file is not text in one of UTF-8, UTF-16 and Windows-1252, nor Parquet, xlsx, gzip or "
    "zip. Save it again as one of these."
)


def read_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Return an iterator over the rest of a stream, in blocks of `BLOCK_BYTES`."""
    return iter(lambda: stream.read(BLOCK_BYTES), b"")


def utf8_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a stream's text as blocks of UTF-8, with no byte order mark, or refuse it as not text.

    The encoding is detected from the first block that is not plain ASCII.
    """
    decoder = None
    for block in read_blocks(stream):
        if decoder is None and block.isascii() and b"\0" not in block[:2]:
            yield block
            continue
        if decoder is None:
            for _ in range(1024):  # End on a whole character.
                if block[-1] > 127:
                    block += stream.read(2)
            candidates = from_bytes(
                block, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
            )
            match = min(
                candidates, key=lambda candidate: _ENCODINGS.index(candidate.encoding), default=None
            )
            if match is None:
                raise InputError(_NOT_TEXT)
            decoder = codecs.getincrementaldecoder(match.encoding)()
        try:
            yield decoder.decode(block).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            raise InputError(_NOT_TEXT) from None
