"""Pydantic AI with its own instrumentation, which writes OTLP JSON as a collector's file has it."""

from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from pydantic_ai import Agent, InstrumentationSettings


class FileExporter(SpanExporter):
    def export(self, spans) -> SpanExportResult:
        with open("spans.jsonl", "a") as file:
            print(MessageToJson(encode_spans(spans), indent=None), file=file)
        return SpanExportResult.SUCCESS


provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(FileExporter()))
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))

counter = Agent("anthropic:claude-sonnet-4-5", name="counter")
clerk = Agent("openai-responses:gpt-5-mini", name="clerk")


@clerk.tool_plain
def lookup_order(order_id: str) -> str:
    """Say where an order is."""
    return f"{order_id} has shipped"


@clerk.tool_plain
async def ask_counter(question: str) -> str:
    """Ask the agent that counts stock."""
    return (await counter.run(question)).output


print(clerk.run_sync("Where is order A-1001, and can I have another teapot?").output)
