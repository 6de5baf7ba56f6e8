"""What a job is given so that the usual clients find the gateway, with no change to its code."""

from sgpo.config.models import ModelsConfig

# Codex reads no address from the environment, so it gets a file in the job's home.
_CODEX_CONFIG = """\
model_provider = "sgpo"
web_search = "disabled"

[model_providers.sgpo]
name = "sgpo"
base_url = "http://{address}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
CLIENT_VARIABLES = {
    "OPENAI_BASE_URL": "http://{address}/v1",
    "OPENAI_API_BASE": "http://{address}/v1",  # the name that LangChain and older clients read
    "OPENAI_API_KEY": "{token}",
    "ANTHROPIC_BASE_URL": "http://{address}",
    "ANTHROPIC_API_KEY": "{token}",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "GOOGLE_GEMINI_BASE_URL": "http://{address}",
    "GEMINI_API_BASE": "http://{address}/v1beta",  # the name that litellm reads
    "GEMINI_API_KEY": "{token}",
    "GOOGLE_API_KEY": "{token}",
    "~/.codex/config.toml": _CODEX_CONFIG,
}
JUDGE_VARIABLES = {"SGPO_JUDGE_URL": "http://{address}/v1", "SGPO_JUDGE_KEY": "{token}"}


def harness_variables(models: ModelsConfig) -> dict[str, str]:
    """Return a rollout's variables. Azure's are set only for Azure, since they sway some apps."""
    served = filter(None, [models.agent, *models.routes.values()])
    azure = [model for model in served if model.name.startswith("azure/")]
    if not azure:
        return CLIENT_VARIABLES
    variables = {"AZURE_OPENAI_ENDPOINT": "http://{address}", "AZURE_OPENAI_API_KEY": "{token}"}
    if azure[0].api_version:
        variables["OPENAI_API_VERSION"] = azure[0].api_version
    return CLIENT_VARIABLES | variables
