"""What is reserved for a call, and what it is charged."""

import base64
import io
import os

import pytest
from PIL import Image
from pypdf import PdfWriter

from sgpo.models.bounds import worst_input_tokens
from sgpo.models.calls import Request
from sgpo.models.catalogue import published
from sgpo.models.prices import find_prices, tokens_in, usage_of
from sgpo.models.protocols.chat import CHAT
from sgpo.models.protocols.gemini import GENERATION
from sgpo.models.protocols.messages import MESSAGES
from sgpo.models.protocols.responses import RESPONSES, Stored

CONTEXT = 200_000
SONNET = "anthropic/claude-sonnet-4-5"


def encoded(write):
    write(file := io.BytesIO())
    return base64.b64encode(file.getvalue()).decode()


def pdf_of_two_pages(file):
    writer = PdfWriter()
    for _ in range(2):
        writer.add_blank_page(100, 100)
    writer.write(file)


NOISE = Image.frombytes("RGB", (600, 600), os.urandom(600 * 600 * 3))
IMAGE, PDF = encoded(lambda file: NOISE.save(file, "PNG")), encoded(pdf_of_two_pages)
DATA_URL = f"data:image/png;base64,{IMAGE}"


def saying(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


@pytest.mark.parametrize(
    ("model", "body", "true", "most"),
    [
        ("gpt-4o", saying({"type": "image_url", "image_url": {"url": DATA_URL}}), 765, 3_000),
        ("gpt-4o-mini", saying({"type": "image_url", "image_url": {"url": DATA_URL}}), 25_501, 26_000),
        ("gpt-4o-mini", saying({"type": "image_url", "image_url": {"url": "https://example.com/a"}}), 48_169, 49_000),
        ("gpt-5", {"input": [{"content": [{"type": "input_image", "image_url": DATA_URL}]}]}, 630, 3_000),
        ("claude", saying({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}}), 484, 1_000),
        ("claude", saying({"type": "image", "source": {"type": "url", "url": "https://example.com/a"}}), 4_784, 5_500),
        ("claude", saying({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}}), 16_000, 33_000),
        ("claude", saying({"type": "document", "source": {"type": "file", "file_id": "f"}}), CONTEXT, CONTEXT),
        ("gemini", {"contents": [{"parts": [{"inline_data": {"mime_type": "image/png", "data": IMAGE}}]}]}, 1_290, 3_000),
        ("gemini", {"cachedContent": "c"}, CONTEXT, CONTEXT),
        ("gpt-5", {"previous_response_id": "another job's"}, CONTEXT, CONTEXT),
        ("gpt-5", {"previous_response_id": "ours"}, 5_000, 5_500),
        ("gpt-5", saying({"type": "text", "text": DATA_URL}), len(IMAGE), 2 * len(IMAGE)),
        ("gpt-5", saying({"type": "text", "text": "\ufdfa" * 100}), 3_300, 4_000),
        ("claude", saying({"type": "tool_use", "input": {"url": "https://example.com", "file_id": "f"}}), 0, 500),
    ],
    ids=range(15),
)  # fmt: skip
def test_input_is_bounded_by_the_providers_own_rules(model, body, true, most):
    request = Request(CHAT, model, body, stored={"ours": Stored([], 5_000)})
    assert true <= worst_input_tokens(request, model, CONTEXT) <= most


@pytest.mark.parametrize(
    ("name", "own", "endpoint", "reply", "tokens", "microdollars"),
    [
        (SONNET, None, MESSAGES, {"usage": {"input_tokens": 10, "cache_read_input_tokens": 1_000, "output_tokens": 2}}, 1_012, 30 + 300 + 30),
        (SONNET, None, MESSAGES, {"usage": {"input_tokens": 10, "cache_creation_input_tokens": 300, "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}, "output_tokens": 0}}, 310, 30 + 375 + 1_200),
        (SONNET, None, MESSAGES, {"usage": {"input_tokens": 10, "output_tokens": 2, "iterations": [{"type": "compaction", "input_tokens": 100, "output_tokens": 10}, {"type": "message", "input_tokens": 10, "output_tokens": 2}]}}, 122, 330 + 180),
        (SONNET, (1, 5), MESSAGES, {"usage": {"input_tokens": 10, "cache_read_input_tokens": 1_000, "cache_creation_input_tokens": 100, "output_tokens": 2}}, 1_112, 10 + 100 + 125 + 10),
        ("openai/gpt-5", None, RESPONSES, {"usage": {"input_tokens": 1_000, "input_tokens_details": {"cached_tokens": 800}, "output_tokens": 100, "output_tokens_details": {"reasoning_tokens": 90}}}, 1_100, 250 + 100 + 1_000),
        ("openai/gpt-5", None, CHAT, {"service_tier": "priority", "usage": {"prompt_tokens": 100, "completion_tokens": 10}}, 110, 250 + 200),
        ("openai/mine", (1, 2), CHAT, {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}, 115, 10 + 210),
        ("gemini/gemini-2.5-flash", None, GENERATION, {"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 90}}, 200, 30 + 250),
    ],
    ids=range(8),
)  # fmt: skip
def test_cached_and_reasoning_tokens_have_their_own_prices(
    name, own, endpoint, reply, tokens, microdollars
):
    vendor, model = name.split("/")
    prices, used = (
        find_prices(vendor, model, published(vendor, model), own),
        usage_of(endpoint, reply),
    )
    charged = prices.charge(used, {}, reply)
    assert (tokens_in(used), charged) == (tokens, pytest.approx(microdollars / 1e6))
    rates = prices.dearest({}, used.input_tokens)
    assert (
        charged <= (rates.input * used.input_tokens + rates.output * used.output_tokens) * 1.000001
    )
