// Adds a hook's headers to the HTTP requests that the run will open, since only it removes them.
"use strict";

const { Agent } = require("node:http");
const { postSync } = require("./post.cjs");
const { beforeEachRequest } = require("./requests.cjs");

// A request of `http` does not keep its port, and its `Host` header may name any other.
const ports = new WeakMap();
// Whether the run opens each peer that it was asked about.
let asked = { url: "", peers: new Map() };

/** Adds the headers that `marks()` gives, while `runUrl()` names a run. */
function markRequests(runUrl, marks) {
  const { addRequest } = Agent.prototype;
  Agent.prototype.addRequest = function (request, options) {
    ports.set(request, options.port);
    return addRequest.apply(this, arguments);
  };
  beforeEachRequest((request, addHeader, origin) => {
    const url = runUrl();
    if (!url || request.method === "CONNECT" || request.socketPath) return;
    if (!isOpened(url, peerOf(request, origin))) return;
    for (const [name, value] of Object.entries(marks())) addHeader(name, value);
  });
}

/** Returns a request's host and port. For `http`, `origin` is only what its `Host` header says. */
function peerOf(request, origin) {
  const url = URL.canParse(origin) ? new URL(origin) : {};
  const port = ports.get(request) || url.port || (url.protocol === "https:" ? 443 : 80);
  return { host: request.origin ? url.hostname : request.host, port: Number(port) };
}

function isOpened(url, peer) {
  if (asked.url !== url) asked = { url, host: new URL(url).host, peers: new Map() };
  const key = `${peer.host}:${peer.port}`;
  if (key === asked.host) return true;
  // The run's start-up file sets this. Without that file, other hosts are reached directly.
  if (!globalThis[Symbol.for("playhead.isTunnelling")]) return false;
  if (!asked.peers.has(key)) {
    // The run may be over, which is for the request itself to find out.
    const { status, text } = postSync(`${url}/passes`, peer);
    asked.peers.set(key, status === 200 && !JSON.parse(text).passed);
  }
  return asked.peers.get(key);
}

module.exports = { markRequests };
