// The Node `openai` and MCP SDKs, with a stdio MCP server.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import OpenAI from "openai";

const server = new Client({ name: "example", version: "1.0.0" });
await server.connect(
  new StdioClientTransport({
    command: "playhead",
    args: ["wrap", "warehouse", "--", "python", "warehouse_server.py"],
  }),
);
const tools = (await server.listTools()).tools.map(({ name, description, inputSchema }) => ({
  type: "function",
  function: { name, description, parameters: inputSchema },
}));

async function converse(complete) {
  const messages = [{ role: "user", content: "Can I have another teapot?" }];
  for (;;) {
    const { message } = (await complete({ model: "gpt-5-mini", messages, tools })).choices[0];
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      const result = await server.callTool({ name: call.name, arguments: JSON.parse(call.arguments) });
      messages.push({ role: "tool", tool_call_id: id, content: result.content[0].text });
    }
  }
}

const { completions } = new OpenAI().chat;
const withUsage = { stream_options: { include_usage: true } };
console.log(await converse((request) => completions.create(request)));
console.log(await converse((request) => completions.stream({ ...request, ...withUsage }).finalChatCompletion()));
await server.close();
