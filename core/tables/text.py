"""Turn a stream of bytes into blocks of UTF-8, so that no file is held in memory whole."""

import codecs
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from core.errors import InputError

BLOCK_BYTES = 4 * 1024**2
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of trust. Almost any bytes are valid Windows-1252, so it comes last."""
_NOT_TEXT = (
    "The file is not text in one of UTF-8, UTF-16 and Windows-1252, nor Parquet, xlsx, gzip or "
    "zip. Save it again as one of these."
)


def read_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK_BYTES), b"")


def utf8_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """The first block that is more than ASCII decides the encoding."""
    decoder = None
    for block in read_blocks(stream):
        if decoder is None and block.isascii() and b"\0" not in block[:2]:
            yield block
            continue
        if decoder is None:
            for _ in range(1024):  # End on a whole character.
                if block[-1] > 127:
                    block += stream.read(2)
            fits = from_bytes(
                block, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
            )
            match = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
            if match is None:
                raise InputError(_NOT_TEXT)
            decoder = codecs.getincrementaldecoder(match.encoding)()
        try:
            yield decoder.decode(block).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            raise InputError(_NOT_TEXT) from None
