// These pass alike when they record and when they replay.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import https from "node:https";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { load, tool, useCassette } from "playhead-client";
import { ask, ran } from "./support.mjs";

const SHOP = "https://shop.test";

test("a run shows its calls, and the variables are put back", async () => {
  // This leaves a connection to the model in the pool, which the run must not use.
  await fetch(process.env.OPENAI_BASE_URL).then(
    (it) => it.text(),
    () => {},
  );
  const before = { ...process.env };
  const run = await useCassette("refund", async (run) => {
    await ask('call refund {"amount": 5}');
    assert.deepEqual(
      run.toolCalls.map((call) => [call.tool, call.arguments]),
      [["refund", { amount: 5 }]],
    );
    assert.equal(await ask("hello"), "You said: hello");
    return run;
  });
  assert.deepEqual({ ...process.env }, before);
  assert.equal(run.modelCalls.length, 2);
  assert.equal((await load("refund")).answer, "You said: hello");
  if (process.env.PLAYHEAD_MODE) return;
  assert.equal(run.metrics({ expect: "refund" }).tool_hit_rate, 1);
  assert.deepEqual(run.sql("select tool from tool_calls where tool = $name", { name: "refund" }), [
    { tool: "refund" },
  ]);
  await run.check({ kind: "tool_called", tool: "refund" });
  await assert.rejects(run.check([{ kind: "tool_called", tool: "cancel" }]), {
    name: "AssertionError",
    message: /cancel/,
  });
});

test("fetch, https, children and workers reach a remote host", () =>
  useCassette("clients", async () => {
    assert.equal((await (await fetch(`${SHOP}/fetch`)).json()).path, "/fetch");
    const [response] = await once(https.get(`${SHOP}/https`), "response");
    assert.equal((await json(response)).path, "/https");
    const get = (path) => `fetch("${SHOP}/${path}").then((it) => it.json())`;
    const child = execFileSync(
      process.execPath,
      ["-e", `${get("child")}.then((it) => console.log(it.path))`],
      { env: {} },
    );
    assert.equal(String(child), "/child\n");
    const code = `${get("worker")}.then((it) => require("worker_threads").parentPort.postMessage(it.path))`;
    assert.deepEqual(await once(new Worker(code, { eval: true }), "message"), ["/worker"]);
  }));

test("a stdio MCP server is covered, though it gets no variables", () =>
  useCassette("mcp", async (run) => {
    const server = spawn("playhead", ["wrap", "bank", "--", "python", process.env.SERVER], {
      env: { PATH: process.env.PATH },
    });
    const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
    const send = (message) =>
      server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    send({ id: 1, method: "initialize", params: {} });
    await lines.next();
    send({ method: "notifications/initialized" });
    send({ id: 2, method: "tools/call", params: { name: "balance", arguments: {} } });
    assert.match((await lines.next()).value, /100/);
    server.stdin.end();
    await once(server, "close");
    assert.deepEqual(
      run.toolCalls.map((call) => call.server),
      ["bank"],
    );
  }));

test("blocks take turns, and a base URL from one works in the next", async (t) => {
  t.mock.timers.enable();
  let base;
  const inTurn = (name) =>
    useCassette(name, () => ask(name, (base ??= process.env.OPENAI_BASE_URL)));
  assert.deepEqual(await Promise.all(["one", "two"].map(inTurn)), [
    "You said: one",
    "You said: two",
  ]);
});

class Declined extends RangeError {
  name = "Declined";
  constructor(code) {
    super(`declined with ${code}`, { cause: "the bank" });
    this.code = code;
  }
}
class Order {
  total = 12n;
  twice() {
    return this.total * 2n;
  }
}
const odd = () => ({
  at: new Date(5),
  tags: new Set(["a"]),
  by: new Map([[1, NaN]]),
  no: undefined,
  $: Buffer.from("x"),
  z: 1,
  a: [null],
});

const lookup = tool(function lookup() {
  ran("lookup");
  return odd();
});
const order = tool((_, id) => (ran(id), Promise.resolve(new Order())), {
  name: "order",
  classes: [Order],
  arguments: (_, id) => ({ id }),
});
const refund = tool(
  async function refund({ amount }) {
    ran("refund");
    if (amount > 100) throw new Declined(402);
    return ask(`refund ${amount}`);
  },
  { classes: [Declined] },
);
const progress = tool(async function* progress() {
  ran("progress");
  yield* ["half", "all"];
});
const later = tool(() => progress(), { name: "later" });
const nothing = tool(async function* nothing() {});

async function valuesOf(stream) {
  const values = [];
  for await (const each of stream) values.push(each);
  return values;
}

test("tools give back what they gave", () =>
  useCassette("tools", { tools: true }, async (run) => {
    assert.deepEqual(lookup("A-1"), odd());
    delete process.env.PLAYHEAD_TOOLS;
    assert.deepEqual(Object.keys(lookup("A-2")), Object.keys(odd()));
    assert.equal(await order({ pid: process.pid }, "order").then((it) => it.twice()), 24n);
    const [one, two, tooMuch] = await Promise.allSettled(
      [1, 2, 500].map((amount) => refund({ amount })),
    );
    assert.deepEqual([one.value, two.value], ["You said: refund 1", "You said: refund 2"]);
    assert.deepEqual(tooMuch.reason, new Declined(402));
    assert.deepEqual(await valuesOf(progress()), ["half", "all"]);
    assert.deepEqual(await valuesOf(later()), ["half", "all"]);
    assert.deepEqual(await valuesOf(nothing()), []);
    assert.deepEqual(
      run.toolCalls.filter((call) => call.outcome === "error").map((call) => call.arguments),
      [{ amount: 500 }],
    );
    // A replay has copied the calls that the tools made.
    assert.equal(run.modelCalls.length, 2);
  }));

test("a tool's request to a host that is passed on", () =>
  useCassette("passed", { tools: true, pass: ["shop.test"] }, async () => {
    const ca = readFileSync(process.env.SHOP_CA);
    const stock = tool(async function stock() {
      const [response] = await once(https.get(`${SHOP}/stock`, { ca }), "response");
      return (await json(response)).path;
    });
    assert.equal(await stock(), "/stock");
  }));
