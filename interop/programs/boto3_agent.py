"""Bedrock's converse and then converse-stream, signed with SigV4."""

import json

import boto3

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
# The colon is escaped in the path, and escaped again in what is signed.
SETTINGS = {
    "modelId": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "toolConfig": {
        "tools": [{"toolSpec": {"name": "lookup_order", "inputSchema": {"json": SCHEMA}}}]
    },
}
bedrock = boto3.client("bedrock-runtime", region_name="us-east-1")


def plain(messages):
    return bedrock.converse(messages=messages, **SETTINGS)["output"]["message"]["content"][0]


def streamed(messages):
    call, text = None, ""
    for event in bedrock.converse_stream(messages=messages, **SETTINGS)["stream"]:
        match event:
            case {"contentBlockStart": {"start": start}}:
                call = start["toolUse"]
            case {"contentBlockDelta": {"delta": {"text": piece} | {"toolUse": {"input": piece}}}}:
                text += piece
    return {"toolUse": call | {"input": json.loads(text)}} if call else {"text": text}


for complete in (plain, streamed):
    messages = [{"role": "user", "content": [{"text": "Where is order A-1001?"}]}]
    while call := (block := complete(messages)).get("toolUse"):
        content = [{"text": f"{call['input']['order_id']} has shipped"}]
        result = {"toolResult": {"toolUseId": call["toolUseId"], "content": content}}
        messages += [
            {"role": "assistant", "content": [block]},
            {"role": "user", "content": [result]},
        ]
    print(block["text"])
