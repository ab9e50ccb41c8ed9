"""Model providers: where they are, and the variables that their SDKs read."""

from typing import NamedTuple

from playhead_core.hosts import Address, HostPattern, any_matches, patterns


class Provider(NamedTuple):
    hosts: list[HostPattern]
    # The first is the one that its official SDK reads.
    keys: tuple[str, ...] = ()


PROVIDERS = (
    Provider(patterns("api.openai.com", "*.api.openai.com"), ("OPENAI_API_KEY", "CODEX_API_KEY")),
    Provider(patterns("api.anthropic.com/v1"), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")),
    Provider(patterns("generativelanguage.googleapis.com"), ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    Provider(patterns("*aiplatform.googleapis.com")),
    Provider(
        patterns("*.openai.azure.com", "*.services.ai.azure.com"),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY"),
    ),
    Provider(patterns("bedrock*.amazonaws.com")),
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
    "AWS_BEARER_TOKEN_BEDROCK",
    "COPILOT_PROVIDER_API_KEY",
)
# These open more than models, so a replay sets them only where they are missing.
CLOUD_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")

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
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": None,
}
# SigV4 signs the host, so these are repeated in a replay but never pointed at a door.
SIGNED_BASE_URL_VARIABLES = frozenset({"AWS_ENDPOINT_URL_BEDROCK_RUNTIME"})


def provider_at(target: Address) -> Provider | None:
    return next((each for each in PROVIDERS if any_matches(each.hosts, target)), None)
