// Uses every feature of server-everything, and prints each message that the server sent.
// Usage: node everything_client.mjs (stdio COMMAND... | http URL | sse URL)
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [kind, target, ...args] = process.argv.slice(2);
const transport = {
  stdio: () => new StdioClientTransport({ command: target, args }),
  http: () => new StreamableHTTPClientTransport(new URL(target)),
  sse: () => new SSEClientTransport(new URL(target)),
}[kind]();

const capabilities = { sampling: {}, elicitation: { form: {} }, roots: { listChanged: true } };
const client = new Client({ name: "interop", version: "1.0.0" }, { capabilities });
const roots = [{ uri: "file:///srv/shop", name: "shop" }];
client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots }));
client.setRequestHandler(types.CreateMessageRequestSchema, ({ params }) => ({
  role: "assistant",
  model: process.env.SAMPLING_MODEL ?? "interop",
  content: { type: "text", text: `Sampled: ${params.messages[0].content.text}` },
}));
client.setRequestHandler(types.ElicitRequestSchema, ({ params }) => ({
  action: "accept",
  content: params.requestedSchema.properties.name ? { name: "Ada" } : { interpretation: "snake" },
}));

// The server's own requests and notifications, taken from the transport before the SDK parses them.
const unasked = [];
let onUnasked = () => {};
transport.onmessage = (message) => {
  if (message.method) unasked.push(message);
  onUnasked();
};

function hearing(text) {
  return new Promise((resolve) => {
    onUnasked = () => unasked.some((each) => JSON.stringify(each).includes(text)) && resolve();
    onUnasked();
  });
}

const print = (label, payload) => console.log(label, JSON.stringify(payload));
const patient = { timeout: 100_000 };
const send = (method, params, options) =>
  client.request({ method, params }, types.ResultSchema, { ...patient, ...options });

async function ask(method, params, options) {
  const result = await send(method, params, options);
  print(method, result);
  return result;
}

const askInVain = (method, params) => ask(method, params).catch((error) => print(method, error.message));
const call = (name, args = {}, options) => ask("tools/call", { name, arguments: args }, options);

async function useRoots() {
  await hearing("Roots updated: 1");
  roots.push({ uri: "file:///srv/stock", name: "stock" });
  await client.sendRootsListChanged();
  await hearing("Roots updated: 2");
  await call("get-roots-list");
}

async function useTools() {
  await ask("tools/list");
  await call("echo", { message: "naïve ☕ \u2028 \"quoted\"\n" });
  await call("get-tiny-image");
  await call("get-structured-content", { location: "Chicago" });
  await call("get-annotated-message", { messageType: "error", includeImage: true });
  await call("get-resource-links", { count: 2 });
  await call("get-sum", { a: "not a number" });
  await call("no-such-tool");
  await askInVain("no/such-method");
  const sums = [1, 2, 3].map((a) => send("tools/call", { name: "get-sum", arguments: { a, b: 10 } }));
  print("together", await Promise.all(sums));
  await call("trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress() {} });
  await call("trigger-sampling-request", { prompt: "Name a teapot" });
  await call("trigger-elicitation-request");
}

async function useResources() {
  const [{ uri }] = (await ask("resources/list")).resources;
  await ask("resources/templates/list");
  await ask("resources/read", { uri });
  await ask("resources/read", { uri: "demo://resource/dynamic/text/1" });
  await askInVain("resources/read", { uri: "demo://nowhere" });
  await call("gzip-file-as-resource", { name: "tea.gz", data: "data:text/plain,tea" });
  await hearing("notifications/resources/list_changed");
  await ask("resources/list");
  await ask("resources/read", { uri: "demo://resource/session/tea.gz" });

  await ask("logging/setLevel", { level: "debug" });
  await ask("resources/subscribe", { uri });
  await call("toggle-subscriber-updates");
  await hearing("notifications/resources/updated");
  await call("toggle-subscriber-updates");
  await ask("resources/unsubscribe", { uri });
  await hearing("Received Unsubscribe");
}

async function usePrompts() {
  await ask("prompts/list");
  await ask("prompts/get", { name: "args-prompt", arguments: { city: "Leeds" } });
  const ref = { type: "ref/prompt", name: "completable-prompt" };
  await ask("completion/complete", { ref, argument: { name: "department", value: "E" } });
}

async function cancelACall() {
  const giveUp = new AbortController();
  const params = { name: "trigger-long-running-operation", arguments: { duration: 600, steps: 600 } };
  const options = { signal: giveUp.signal, onprogress: () => giveUp.abort("enough") };
  print("cancelled", await send("tools/call", params, options).catch((error) => error.message));
  await ask("ping");
}

async function useTasks() {
  const start = async (args) =>
    (await ask("tools/call", { name: "simulate-research-query", arguments: args, task: {} })).task;
  const { taskId } = await start({ topic: "python", ambiguous: true });
  const polls = [];
  do {
    await new Promise((resolve) => setTimeout(resolve, 250));
    polls.push(await send("tasks/get", { taskId }));
  } while (polls.at(-1).status === "working");
  print("polls", polls);
  await ask("tasks/result", { taskId });
  await ask("tasks/get", { taskId });
  await ask("tasks/list");
}

await client.connect(transport, patient);
print("initialize", [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()]);
for (const use of [useRoots, useTools, useResources, usePrompts, cancelACall, useTasks]) await use();

// The server goes on with a cancelled call, for as long as the session happens to last.
const isLate = ({ params }) => params?.total === 600 && params.progress > 1;
// Messages on different streams have no order, so they are grouped by method.
const byMethod = Map.groupBy(unasked.filter((each) => !isLate(each)), (each) => each.method);
for (const method of [...byMethod.keys()].sort()) print(method, byMethod.get(method));
await transport.terminateSession?.();
await client.close();
