"""The most tokens that an image or a document can take, by the providers' published rules."""

import io
from base64 import urlsafe_b64decode
from math import ceil

TOKENS_FOR_A_PAGE = 16_000  # of a PDF: Anthropic gives 1,500 to 3,000 for text, and adds an image
_LARGEST_SIDES = (9_600, 3_600)  # assumed of an image that is not in sight: the most tiles


def image_tokens(model: str, encoded: str | None) -> int:
    """Return the most tokens of one image, given in base64, or None if it is given by reference."""
    width, height = _sides(encoded) if encoded else _LARGEST_SIDES
    if "claude" in model:
        return _claude(width, height)
    if "gemini" in model:
        return _gemini(width, height)
    if "4o-mini" in model:
        return 2_833 + 5_667 * _openai_tiles(width, height)
    return max(_openai(width, height), _claude(width, height), _gemini(width, height))


def pdf_tokens(model: str, encoded: str) -> int | None:
    """Return the most tokens of a PDF in base64, or None if its pages cannot be counted."""
    from pypdf import PdfReader  # noqa: PLC0415 - slow, and rarely needed

    try:
        pages = len(PdfReader(_decoded(encoded)).pages)
    except Exception:  # a damaged file raises errors of any kind
        return None
    return pages * (TOKENS_FOR_A_PAGE + (image_tokens(model, None) if "4o-mini" in model else 0))


def _claude(width: int, height: int) -> int:
    """One token for a patch of 28 pixels, or for 750 pixels on older models, up to a ceiling."""
    return min(max(_patches(width, height, 28), ceil(width * height / 750)), 4_784) + 16


def _gemini(width: int, height: int) -> int:
    """258 for each tile and for the whole on Gemini 2, and at most 2,240 on Gemini 3."""
    tile = min(max(int(min(width, height) / 1.5), 256), 768)
    return max(258 * (_patches(width, height, tile) + 1), 2_240)


def _openai(width: int, height: int) -> int:
    """By tiles of 512 pixels, or by patches of 32 times the model's factor."""
    patches = _patches(width, height, 32)
    by_patches = max(min(patches, 1_536) * 2.46, patches * 1.2)
    return max(85 + 170 * _openai_tiles(width, height), ceil(by_patches))


def _openai_tiles(width: int, height: int) -> int:
    """The image is shrunk to fit 2,048 by 768 pixels."""
    scale = min(1, 2_048 / max(width, height), 768 / min(width, height))
    return _patches(ceil(width * scale), ceil(height * scale), 512)


def _patches(width: int, height: int, side: int) -> int:
    return ceil(width / side) * ceil(height / side)


def _sides(encoded: str) -> tuple[int, int]:
    from PIL import Image  # noqa: PLC0415 - slow, and rarely needed

    try:  # only the header is read, and only of the formats that providers take
        with Image.open(_decoded(encoded), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
            return max(image.width, 1), max(image.height, 1)
    except (OSError, ValueError, Image.DecompressionBombError):
        return _LARGEST_SIDES


def _decoded(encoded: str) -> io.BytesIO:
    """Take either alphabet, with or without padding, as Google's clients send it."""
    return io.BytesIO(urlsafe_b64decode(encoded + "=="))
