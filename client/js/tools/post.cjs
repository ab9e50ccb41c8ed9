// Posts JSON to an engine or a run on loopback.
//
// A worker thread does the HTTP. So a caller that cannot await can block for the answer, and
// neither Playhead's own patches nor a test's mocks and fake timers stand in the way.
"use strict";

const { MessageChannel, Worker, receiveMessageOnPort } = require("node:worker_threads");

// As text, and not as a file, so that it survives a bundler.
// It writes HTTP on plain sockets, since `http` would add a millisecond to each call of a tool.
const WORKER = String.raw`
const net = require("node:net");
const { port, answers } = require("node:worker_threads").workerData;
const HEAD = /^HTTP\/1.1 (\d+) .*?\r\ncontent-length: (\d+)\b.*?\r\n\r\n/is;
const connections = new Set();

function answer(connection, outcome) {
  if (!connection.id) return;
  port.postMessage({ id: connection.id, ...outcome });
  connection.id = null;
  Atomics.add(answers, 0, 1);
  Atomics.notify(answers, 0);
}

function connect(key, { hostname, port }) {
  const socket = net.connect({ host: hostname, port, noDelay: true });
  const connection = { key, socket };
  let [chunks, size, head, failure] = [[], 0, null, "it hung up"];
  socket.on("data", (chunk) => {
    chunks.push(chunk);
    size += chunk.length;
    head ??= HEAD.exec(Buffer.concat(chunks).toString("latin1", 0, 4096));
    if (!head || size < head[0].length + Number(head[2])) return;
    const status = Number(head[1]);
    answer(connection, { status, text: Buffer.concat(chunks).toString("utf8", head[0].length) });
    [chunks, size, head] = [[], 0, null];
    if (status !== 200) socket.destroy();
  });
  socket.on("error", (error) => (failure = error.message));
  socket.on("close", () => (connections.delete(connection), answer(connection, { failure })));
  connections.add(connection);
  return connection;
}

port.on("message", ({ id, url, headers = {}, body }) => {
  if (!url) return [...connections].find((each) => each.id === id)?.socket.destroy();
  try {
    const target = new URL(url);
    // The path begins with a run's token, and a run's connections end with it.
    const key = target.host + target.pathname.split("/")[1];
    const isFree = (each) => each.key === key && !each.id && each.socket.writable;
    const connection = [...connections].find(isFree) ?? connect(key, target);
    const all = { host: target.host, "content-length": Buffer.byteLength(body), ...headers };
    const lines = Object.entries(all).map((pair) => pair.join(": "));
    connection.id = id;
    connection.socket.write(["POST " + target.pathname + " HTTP/1.1", ...lines, "", body].join("\r\n"));
  } catch (error) {
    answer({ id }, { failure: error.message });
  }
});
`;

// Counts the worker's answers, which is what a blocked caller waits on.
const answers = new Int32Array(new SharedArrayBuffer(4));
const waiting = new Map();
let port;
let lastId = 0;

/** Starts the worker, which takes some tens of milliseconds that a first request would wait for. */
function start() {
  if (port) return;
  const { port1, port2 } = new MessageChannel();
  const workerData = { port: port2, answers };
  // With no flags and no variables, it loads no start-up file.
  new Worker(WORKER, {
    eval: true,
    execArgv: [],
    env: {},
    workerData,
    transferList: [port2],
  }).unref();
  port = port1.on("message", deliver);
  port.unref();
}

function deliver({ id, ...outcome }) {
  waiting.get(id)?.(outcome);
  waiting.delete(id);
  if (!waiting.size) port.unref();
}

function send(url, fields, headers, onOutcome) {
  const body = JSON.stringify(fields);
  start();
  waiting.set(++lastId, onOutcome);
  port.ref();
  port.postMessage({ id: lastId, url, headers, body });
  return lastId;
}

/** Resolves to `{status, text}`, or to `{failure}` if no answer came. `signal` hangs up. */
function post(url, fields, { headers, signal } = {}) {
  return new Promise((resolve) => {
    const hangUp = () => port.postMessage({ id });
    const id = send(url, fields, headers, (outcome) => {
      signal?.removeEventListener("abort", hangUp);
      resolve(outcome);
    });
    signal?.addEventListener("abort", hangUp);
  });
}

/** Does as `post`, but blocks this thread until the outcome is there. */
function postSync(url, fields, { headers } = {}) {
  let outcome;
  send(url, fields, headers, (given) => (outcome = given));
  while (!outcome) {
    const seen = Atomics.load(answers, 0);
    const next = receiveMessageOnPort(port);
    if (next) deliver(next.message);
    else Atomics.wait(answers, 0, seen);
  }
  return outcome;
}

module.exports = { post, postSync, start };
