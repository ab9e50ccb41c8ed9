"""Lists the model providers' hosts, and the environment variables that their SDKs read."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from playhead_core.hosts import Address, HostPattern, address, any_matches, patterns


class Provider(NamedTuple):
    hosts: list[HostPattern]
    # The first is the one that its official SDK reads.
    keys: tuple[str, ...] = ()


PROVIDERS = (
    Provider(patterns("api.openai.com", "*.api.openai.com"), ("OPENAI_API_KEY", "CODEX_API_KEY")),
    Provider(patterns("api.anthropic.com/v1"), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
    Provider(
        patterns("generativelanguage.googleapis.com"),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    ),
    Provider(patterns("*aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com")),
    Provider(
        patterns("*.services.ai.azure.com/anthropic"),
        ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
    ),
    Provider(
        patterns("*.openai.azure.com", "*.services.ai.azure.com"),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY"),
    ),
    Provider(
        patterns("bedrock*.amazonaws.com", "bedrock*.api.aws", "aws-external-anthropic.*.api.aws")
    ),
    Provider(patterns("ai-gateway.vercel.sh"), ("AI_GATEWAY_API_KEY",)),
    Provider(patterns("api.groq.com"), ("GROQ_API_KEY",)),
    Provider(patterns("api.mistral.ai"), ("MISTRAL_API_KEY",)),
    Provider(patterns("api.deepseek.com"), ("DEEPSEEK_API_KEY",)),
    Provider(patterns("openrouter.ai/api"), ("OPENROUTER_API_KEY",)),
    Provider(patterns("api.together.xyz", "api.together.ai"), ("TOGETHER_API_KEY",)),
    Provider(patterns("api.fireworks.ai"), ("FIREWORKS_API_KEY",)),
    Provider(patterns("api.x.ai"), ("XAI_API_KEY",)),
    Provider(patterns("api.cerebras.ai"), ("CEREBRAS_API_KEY",)),
    Provider(patterns("api.cohere.com", "api.cohere.ai"), ("CO_API_KEY", "COHERE_API_KEY")),
    Provider(patterns("api.perplexity.ai"), ("PERPLEXITY_API_KEY",)),
    Provider(patterns("api.voyageai.com"), ("VOYAGE_API_KEY",)),
    Provider(patterns("router.huggingface.co")),
    Provider(patterns("ollama.com/api", "ollama.com/v1", "localhost:11434"), ("OLLAMA_API_KEY",)),
)

KEY_VARIABLES = (
    *(key for provider in PROVIDERS for key in provider.keys),
    # An SDK that finds one of these may call another endpoint, so none is guessed from a host.
    "AWS_BEARER_TOKEN_BEDROCK",
    "ANTHROPIC_AWS_API_KEY",
    "GOOGLE_VERTEX_API_KEY",
    "GOOGLE_GENAI_API_KEY",
    "AZURE_AI_API_KEY",
    "AZURE_AD_TOKEN",
    "COPILOT_PROVIDER_API_KEY",
)
# These open more than models, so a replay sets them only where they are missing.
CLOUD_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
AWS_SESSION_VARIABLE = "AWS_SESSION_TOKEN"
# A cassette keeps the names of those that were set.
RECORDED_KEY_VARIABLES = (*KEY_VARIABLES, *CLOUD_KEY_VARIABLES, AWS_SESSION_VARIABLE)

# What tells a cloud's SDK where to call, and as whom. None is a credential.
CLOUD_SETTINGS = (
    *("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME"),
    *("AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT", "ANTHROPIC_AWS_WORKSPACE_ID"),
    *("GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"),
    *("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_API_VERSION"),
    *("GOOGLE_VERTEX_PROJECT", "GOOGLE_VERTEX_LOCATION", "VERTEXAI_PROJECT", "VERTEXAI_LOCATION"),
    *("ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_GOOGLE_CLOUD_PROJECT"),
    *("ANTHROPIC_GOOGLE_CLOUD_LOCATION", "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID"),
    *("OPENAI_API_VERSION", "OPENAI_API_TYPE", "AZURE_OPENAI_API_VERSION", "AZURE_API_VERSION"),
    *("AZURE_RESOURCE_NAME", "ANTHROPIC_FOUNDRY_RESOURCE"),
    *("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_TOKEN_CREDENTIALS"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
)
# SDKs put these in host names and files, so a cassette's value may not hold a delimiter.
PLAIN_SETTING = re.compile(r"\w[\w.:+-]{0,199}")
# It moves every AWS service, and a replay repeats it for Bedrock alone.
AWS_ENDPOINT_VARIABLE = "AWS_ENDPOINT_URL"

# SigV4 signs the host, and LiteLLM chooses Azure's path by it.
_BASE_URLS_WHOSE_HOST_MATTERS = (
    *("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEDROCK_BASE_URL", "ANTHROPIC_AWS_BASE_URL"),
    *("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
    *("AZURE_API_BASE", "AZURE_AI_API_BASE"),
)
# Each base-URL variable, and the value that its SDK assumes without it.
BASE_URL_VARIABLES: dict[str, str | None] = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "OPENAI_API_BASE": None,
    "AZURE_OPENAI_ENDPOINT": None,
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "GROQ_BASE_URL": "https://api.groq.com",
    "OLLAMA_HOST": "http://127.0.0.1:11434",
    "COPILOT_PROVIDER_BASE_URL": None,
    "GOOGLE_VERTEX_BASE_URL": None,
    "ANTHROPIC_VERTEX_BASE_URL": None,
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL": None,
    "ANTHROPIC_FOUNDRY_BASE_URL": None,
    **dict.fromkeys(_BASE_URLS_WHOSE_HOST_MATTERS),
}


def keeps_its_host(variable: str, url: str) -> bool:
    """Tell whether a base URL must stay as it is, and never be pointed at a listener."""
    # google-genai leaves the project out of the path for any host but Google's own.
    is_googles = variable == "GOOGLE_VERTEX_BASE_URL" and url.endswith(".googleapis.com")
    return is_googles or variable in _BASE_URLS_WHOSE_HOST_MATTERS


def cloud_settings_in(environ: Mapping[str, str]) -> dict[str, str]:
    found = {name: environ.get(name, "") for name in CLOUD_SETTINGS}
    settings = {name: value for name, value in found.items() if PLAIN_SETTING.fullmatch(value)}
    if (endpoint := address(environ.get(AWS_ENDPOINT_VARIABLE, ""))).scheme in ("http", "https"):
        settings[AWS_ENDPOINT_VARIABLE] = endpoint.origin + endpoint.path
    return settings


def provider_at(target: Address) -> Provider | None:
    return next((each for each in PROVIDERS if any_matches(each.hosts, target)), None)
