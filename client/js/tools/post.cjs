// Posts JSON to an engine or a run on loopback.
//
// A worker thread does the HTTP. So a caller that cannot await can block for the answer, and
// neither Playhead's own patches nor a test's mocks and fake timers stand in the way.
"use strict";

const { MessageChannel, Worker, receiveMessageOnPort } = require("node:worker_threads");

// As text, and not as a file, so that it survives a bundler.
const WORKER = `
const http = require("node:http");
const { port, answers } = require("node:worker_threads").workerData;
const agent = new http.Agent({ keepAlive: true });
const open = new Map();
port.on("message", ({ id, url, headers, body }) => {
  if (!url) return open.get(id)?.destroy();
  const answer = (outcome) => {
    if (!open.delete(id)) return;
    port.postMessage({ id, ...outcome });
    Atomics.add(answers, 0, 1);
    Atomics.notify(answers, 0);
  };
  const fail = (error) => answer({ failure: error.message });
  open.set(id, null);
  try {
    const request = http.request(url, { method: "POST", agent, headers }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk) => (text += chunk)).on("error", fail);
      response.on("end", () => answer({ status: response.statusCode, text }));
    });
    open.set(id, request.on("error", fail).end(body));
  } catch (error) {
    fail(error);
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
