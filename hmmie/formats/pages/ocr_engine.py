"""The OCR engine, RapidOCR with its bundled models on OpenVINO, and the disk cache of its results."""

import hashlib
import logging
import math
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from platformdirs import user_cache_path
lazy from PIL import ImageOps
lazy from PIL.Image import Image

from hmmie.core.atomic_write import open_atomic
from hmmie.core.errors import OutputError
from hmmie.core.progress import READING_PROGRESS

logger = logging.getLogger(__name__)

OCR_INSTALL_HINT = "run: pip install 'hmmie[ocr]'"

#: Part of each cache key. It changes with the models, the engine's settings and `RecognizedLine`.
_CACHE_VERSION = 1
#: Only the owner may list the cache, which holds the text of documents.
_CACHE_DIRECTORY_MODE = 0o700
#: The bundled model file of each stage. With explicit paths, RapidOCR never downloads a model.
_MODEL_NAMES = frozendict(
    Det="PP-OCRv6_det_small.onnx", Cls="ch_ppocr_mobile_v2.0_cls_mobile.onnx", Rec="PP-OCRv6_rec_small.onnx"
)
#: A larger image is scaled down. The engine enlarges the shorter side, so a narrower image is padded.
_MAX_PIXELS = 3_200_000
_MAX_SIDE_PIXELS = 5000
_MAX_ASPECT_RATIO = 8
#: OpenVINO's model converter, which sends a usage event over the network when it is imported.
_TELEMETRY_MODULE = "openvino.tools.ovc"
#: The engine is not thread-safe, and one call uses all cores.
_ENGINE_LOCK = threading.Lock()
#: Counts the pages that the engine has read in this process.
_PAGE_COUNTER = count(1)

type Point = tuple[float, float]


class RecognizedLine(msgspec.Struct, array_like=True):
    """A line of text that the engine has found. Coordinates are pixels from the top left corner of the image.

    Attributes:
        text: The recognized text.
        corners: The four corners of the line's quadrilateral, clockwise.
        centers: The center of each character of `text` that is not whitespace.
        confidences: The probability that each of those characters is correct.
    """

    text: str
    corners: list[Point]
    centers: list[Point]
    confidences: list[float]


class RecognizedImage(msgspec.Struct, array_like=True):
    """The size of an image in pixels, and its lines of text."""

    width: int
    height: int
    lines: list[RecognizedLine]


def is_ocr_installed() -> bool:
    """Return whether the packages of the `ocr` extra are installed."""
    return bool(find_spec("rapidocr") and find_spec("openvino"))


def recognize_page(content_digest: str, page_number: int, render_image: Callable[[], Image]) -> RecognizedImage:
    """Return the text of a page from the cache or, if it is not there, from the engine.

    Args:
        content_digest: The result of `compute_content_digest` for the file.
        page_number: The 1-based number of the page in the file.
        render_image: Returns the page as an RGB image. It is not called if the page is cached.
    """
    cache_path = user_cache_path("hmmie") / "ocr" / f"{content_digest}-{page_number}-{_CACHE_VERSION}"
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.msgpack.decode(cache_path.read_bytes(), type=RecognizedImage)
    recognized_image = run_engine(render_image())
    READING_PROGRESS.get()("Reading scanned pages", next(_PAGE_COUNTER), None)
    try:
        cache_path.parent.mkdir(_CACHE_DIRECTORY_MODE, parents=True, exist_ok=True)
        with open_atomic(cache_path) as stream:
            stream.write(msgspec.msgpack.encode(recognized_image))
    except OSError, OutputError:
        _warn_of_unwritable_cache(cache_path.parent)
    return recognized_image


def compute_content_digest(content: bytes) -> str:
    """Return the hexadecimal hash that identifies the file with `content` in the cache."""
    return hashlib.sha256(content).hexdigest()


def run_engine(image: Image) -> RecognizedImage:
    """Return the lines of text in the RGB `image`, without the cache."""
    engine_image, scale = _resize_and_pad_image(image)
    with _ENGINE_LOCK:
        output = load_engine()(engine_image)
    lines = []
    if getattr(output, "txts", None):
        lines = [
            _convert_line(*line, scale) for line in zip(output.txts, output.boxes, output.word_results, strict=True)
        ]
    return RecognizedImage(image.width, image.height, lines)


def _resize_and_pad_image(image: Image) -> tuple[Image, float]:
    """Return `image` within the engine's limits of size and aspect ratio, and the factor by which it was scaled."""
    scale = min(1.0, _MAX_SIDE_PIXELS / max(image.size), math.sqrt(_MAX_PIXELS / (image.width * image.height)))
    if scale < 1:
        image = image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale)))
    min_side = math.ceil(max(image.size) / _MAX_ASPECT_RATIO)
    if min(image.size) < min_side:
        padding = (0, 0, max(min_side - image.width, 0), max(min_side - image.height, 0))
        image = ImageOps.expand(image, padding, fill="white")
    return image, scale


@cache
def load_engine() -> Any:
    """Return the `RapidOCR` instance of this process."""
    logger.info("Reading scans with OCR. It takes a few seconds a page and is done once for each file.")
    _import_openvino_without_telemetry()
    rapidocr = import_module("rapidocr")
    parameters: dict[str, Any] = {
        "Global.log_level": "critical",
        "Global.max_side_len": _MAX_SIDE_PIXELS,
        "Global.return_word_box": True,
        "Global.return_single_char_box": True,
    }
    for stage, model_name in _MODEL_NAMES.items():
        parameters[f"{stage}.engine_type"] = rapidocr.EngineType.OPENVINO
        parameters[f"{stage}.model_path"] = str(files(rapidocr) / "models" / model_name)
    return rapidocr.RapidOCR(params=parameters)


def _import_openvino_without_telemetry() -> None:
    """Import `openvino` while the import of `_TELEMETRY_MODULE` fails, which the package tolerates."""
    if "openvino" in sys.modules:
        return
    sys.modules[_TELEMETRY_MODULE] = None  # type: ignore[assignment]
    try:
        import_module("openvino")
    finally:
        del sys.modules[_TELEMETRY_MODULE]


def _convert_line(
    text: str, corners: np.ndarray, characters: list[tuple[str, float, Any]], scale: float
) -> RecognizedLine:
    """Convert a line of the engine's output for an image that was scaled by `scale`.

    Each of `characters` is its text, its confidence and its corners.
    """
    visible_characters = [character for character in characters if character[0].strip()]
    centers = np.reshape([corners for _, _, corners in visible_characters], (-1, 4, 2)).mean(axis=1)
    confidences = [float(confidence) for _, confidence, _ in visible_characters]
    return RecognizedLine(text, (corners / scale).tolist(), (centers / scale).tolist(), confidences)


@cache
def _warn_of_unwritable_cache(directory: Path) -> None:
    """Log once that results cannot be stored in `directory`."""
    logger.warning(
        "%s: cannot be written, so each run repeats OCR; set XDG_CACHE_HOME to a writable directory", directory
    )
