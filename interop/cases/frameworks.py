"""Frameworks and SDKs, each running a short program that knows nothing of Playhead."""

from pathlib import Path

from interop.case import Case
from interop.model_apis import calling
from interop.stage import Stage

PROGRAMS = Path(__file__).parents[1] / "programs"


def google_genai(stage: Stage) -> str:
    stage.copy_in(PROGRAMS / "google_genai_agent.py")
    return stage.round_trip(
        ["python", "google_genai_agent.py"],
        calling(("lookup_order", {"order_id": "A-1001"})),
        says="A-1001 has shipped",
        model_calls=4,
        tools=["lookup_order"] * 2,
        keys=["GEMINI_API_KEY"],
    )


CASES = [
    Case("google-genai", "google-genai", "google-genai", ["google-genai"], "proxy", google_genai)
]
