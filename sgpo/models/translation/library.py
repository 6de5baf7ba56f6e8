"""Importing litellm, set up so that it contacts nothing but the provider that it is asked to."""

import os
import threading
import warnings
from typing import Any

# Without these it downloads lists from GitHub, loads a .env from above its own folder, and fetches
# the images that a request names.
_SETTINGS = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
}
_importing = threading.Lock()  # its modules import each other in circles, which two threads break


def load_litellm() -> Any:
    """Return the module. The first call takes seconds."""
    with _importing:
        os.environ.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Pydantic serializer warnings")  # about its own types
        import litellm  # noqa: PLC0415

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    return litellm
