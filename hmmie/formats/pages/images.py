"""JPEG, PNG and TIFF files as pages: upright, in RGB, and within a size limit."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps

from hmmie.core.errors import InputError
from hmmie.formats.limits import MAX_IMAGE_PIXELS

_FORMATS = ("JPEG", "PNG", "TIFF")
#: What Pillow raises for a truncated or corrupt file.
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, TypeError, KeyError, EOFError, struct.error)
#: The modes with more than 8 bits for a pixel's only channel, which `Image.convert` would clip.
_HIGH_BIT_DEPTH_MODES = ("I", "I;16", "I;16B", "I;16L", "F")
_MAX_BYTE = 255


def count_image_pages(content: bytes, location: str) -> int:
    """Return the number of pages of the image file with `content`, without decoding them.

    Raises:
        InputError: If the file is corrupt or a page exceeds `MAX_IMAGE_PIXELS`. The message starts with `location`.
    """
    with _open_image(content, location) as image:
        # The other frames of a JPEG or PNG file are previews or an animation.
        page_count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        for page_index in range(page_count):
            image.seek(page_index)
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
    return page_count


def load_image_page(content: bytes, location: str, page_number: int) -> Image.Image:
    """Return the page `page_number`, counted from 1, in RGB on white and rotated as its EXIF orientation says.

    Raises:
        InputError: If the page cannot be decoded.
    """
    with _open_image(content, location) as image:
        image.seek(page_number - 1)
        page = ImageOps.exif_transpose(image)
        if page.mode in _HIGH_BIT_DEPTH_MODES:
            pixels = np.asarray(page, np.float32)
            page = Image.fromarray((pixels * (_MAX_BYTE / float(pixels.max(initial=1)))).astype(np.uint8))
        if page.has_transparency_data:
            page = Image.alpha_composite(Image.new("RGBA", page.size, "white"), page.convert("RGBA"))
        return page.convert("RGB")


@contextmanager
def _open_image(content: bytes, location: str) -> Iterator[Image.Image]:
    """Open `content`. Pillow's errors inside the `with` block are raised as `InputError` at `location`."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            yield image
    except Image.DecompressionBombError:
        raise InputError(
            f"{location}: exceeds the limit of {MAX_IMAGE_PIXELS // 1_000_000} million pixels; scale it down"
        ) from None
    except _DECODING_ERRORS as error:
        raise InputError(f"{location}: is corrupt or not a JPEG, PNG or TIFF image; save it again") from error
