// Sends Node's HTTP connections to the Playhead run that started it, through CONNECT tunnels.
// A run names this file in NODE_OPTIONS. It covers `fetch`, any copy of undici, `http`, `https`,
// and `http2` over TLS, and leaves other sockets alone.
"use strict";

const proxyUrl = process.env.HTTPS_PROXY || "";
if (!proxyUrl.startsWith("http://playhead:")) return;

const diagnostics = require("diagnostics_channel");
const fs = require("fs");
const http = require("http");
const https = require("https");
const net = require("net");
const { Duplex } = require("stream");
const tls = require("tls");

const proxy = new URL(proxyUrl);
const credentials = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
const authorities = process.env.NODE_EXTRA_CA_CERTS;
const { connect } = net;

// Tells whether connection options name a TCP peer other than the run, and bring no socket.
function needsTunnel(options) {
  if (!options?.port || options.socket || options.path) return false;
  return !(options.host === proxy.hostname && String(options.port) === proxy.port);
}

// Returns a socket that leads to the peer through the run. It can be written to at once.
function openTunnel({ host, port, timeout }) {
  const peer = `${net.isIPv6(host) ? `[${host}]` : host || "localhost"}:${port}`;
  const socket = connect({ host: proxy.hostname, port: proxy.port, noDelay: true, timeout });
  socket.write(`CONNECT ${peer} HTTP/1.1\r\nProxy-Authorization: Basic ${credentials}\r\n\r\n`);
  // The proxy's answer is taken out before any reader sees it.
  let received = Buffer.alloc(0);
  socket.push = (chunk) => {
    received = Buffer.concat([received, chunk || Buffer.alloc(0)]);
    const end = received.indexOf("\r\n\r\n");
    if (chunk && end < 0) return true;
    delete socket.push;
    const status = received.toString("latin1").split("\r\n")[0];
    if (status.startsWith("HTTP/1.1 200")) return socket.push(received.subarray(end + 4));
    const error = new Error(`playhead: no tunnel to ${peer}: ${status || "the run hung up"}`);
    socket.destroy(Object.assign(error, { code: "ECONNREFUSED" }));
    return false;
  };
  return socket;
}

// Returns the TLS socket that `start` makes from these options, inside a tunnel.
function openSecureTunnel(options, start) {
  const tunnel = openTunnel({ host: options.host, port: options.port });
  // Given the socket itself, TLS would read from its handle, and so get the proxy's answer.
  const socket = new Duplex({
    read: () => tunnel.resume(),
    write: (chunk, _, done) => tunnel.write(chunk, done),
    final: (done) => tunnel.end(done),
    destroy: (error, done) => (tunnel.destroy(), done(error)),
  });
  tunnel.on("data", (chunk) => socket.push(chunk) || tunnel.pause());
  tunnel.on("end", () => socket.push(null));
  tunnel.on("error", (error) => socket.destroy(error));
  // A client's own authorities replace those of NODE_EXTRA_CA_CERTS.
  const ca = options.ca && authorities && { ca: [options.ca, fs.readFileSync(authorities)].flat() };
  const secure = start({ ...options, ...ca, socket });
  // Pools call these so that an idle connection does not keep the process alive.
  secure.ref = () => (tunnel.ref(), secure);
  secure.unref = () => (tunnel.unref(), secure);
  if (options.timeout) secure.setTimeout(options.timeout);
  return secure;
}

// Makes `owner[name]` open a tunnel in place of each connection whose options pass `isHttp`.
function redirect(owner, name, { isSecure, isHttp = () => true }) {
  const original = owner[name];
  owner[name] = function (...given) {
    // `http2` gives the port and the host before the options.
    const [port, host, more, ...last] = given;
    const isSpread = typeof host === "string" && typeof more === "object";
    const [options, ...rest] = isSpread ? [{ ...more, port, host }, ...last] : given;
    if (!(needsTunnel(options) && isHttp(options, this))) return original.apply(this, given);
    if (isSecure) return openSecureTunnel(options, (inner) => original.call(this, inner, ...rest));
    const socket = openTunnel(options);
    return typeof rest[0] === "function" ? socket.once("connect", rest[0]) : socket;
  };
}

// undici announces each connection just before it opens it.
let announced = null;
diagnostics.subscribe?.("undici:client:beforeConnect", ({ connectParams }) => {
  announced = `${connectParams.hostname}:${connectParams.port || 80}`;
  queueMicrotask(() => (announced = null));
});
const isAnnounced = ({ host, port }) => announced === `${host}:${port}`;
const offersHttp = ({ ALPNProtocols }) =>
  [ALPNProtocols].flat().some((name) => name === "http/1.1" || name === "h2");
// In newer Nodes the default agents obey the proxy variables, given NODE_USE_ENV_PROXY.
const canObey = process.allowedNodeEnvironmentFlags.has("--use-env-proxy");
const hasNoProxy = (_, agent) => !(canObey && agent?.options?.proxyEnv);

redirect(net, "connect", { isSecure: false, isHttp: isAnnounced });
redirect(tls, "connect", { isSecure: true, isHttp: offersHttp });
redirect(http.Agent.prototype, "createConnection", { isSecure: false, isHttp: hasNoProxy });
redirect(https.Agent.prototype, "createConnection", { isSecure: true, isHttp: hasNoProxy });
