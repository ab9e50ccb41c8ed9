// Sends Node's HTTP connections to the Playhead run that started it, through CONNECT tunnels.
// A run names this file in NODE_OPTIONS. It covers `fetch`, any copy of undici, `http`, `https`,
// and `http2` over TLS, and leaves other sockets alone. Each connection begins with a greeting
// (see listeners/greeting.py), so that the run can apply the client's TLS settings to the upstream.
// The JavaScript client loads it too, into a process whose runs come and go: see `follow`.
"use strict";

const isInRun = () => (process.env.HTTPS_PROXY || "").startsWith("http://playhead:");
if (!isInRun()) return;

const diagnostics = require("diagnostics_channel");
const fs = require("fs");
const http = require("http");
const https = require("https");
const Module = require("module");
const net = require("net");
const path = require("path");
const { Duplex } = require("stream");
const tls = require("tls");
const { isMainThread } = require("worker_threads");

let proxy, credentials, runCaFile, extraCaFile;

// Sends new connections to the run that the variables name now, or to their peers if they name
// none. `loadedCaFile` is what NODE_EXTRA_CA_CERTS was when Node started.
function follow(loadedCaFile) {
  proxy = isInRun() ? new URL(process.env.HTTPS_PROXY) : null;
  credentials = proxy && Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
  runCaFile = process.env.PLAYHEAD_CA || "";
  extraCaFile = loadedCaFile;
  // Tool hooks add headers only to requests that will reach the run.
  globalThis[Symbol.for("playhead.isTunnelling")] = Boolean(proxy);
}
follow(process.env.NODE_EXTRA_CA_CERTS || "");
exports.follow = follow;

const { connect } = net;
const { createSecureContext } = tls;
const FAILURE = Buffer.from("HTTP/1.1 502 playhead:");
const FAILURE_REPLY = /^HTTP\S+ 502 playhead:(\w+) (\S+) (\d+)\r\n/;

const isRun = (host, port) => host === proxy.hostname && String(port) === proxy.port;
const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "latin1") : "");
const asPem = (given) =>
  [given || []].flat().map((each) => Buffer.from(each.pem ?? each).toString("latin1")).join("\n");
const asBase64 = (given) => Buffer.from(given?.buf ?? given ?? "").toString("base64");
// The agent may have pointed NODE_EXTRA_CA_CERTS at a file of its own.
const ownExtraCa = () =>
  path.dirname(extraCaFile) === path.dirname(runCaFile) ? "" : read(extraCaFile);

const verifies = (options) =>
  "rejectUnauthorized" in options
    ? options.rejectUnauthorized !== false
    : process.env.NODE_TLS_REJECT_UNAUTHORIZED !== "0";

// A context does not tell what it was made from.
const contextOptions = new WeakMap();
tls.createSecureContext = function (options) {
  const context = createSecureContext.apply(this, arguments);
  contextOptions.set(context, { ...options });
  return context;
};

// Returns the greeting of a client that has these connection options.
function greeting(options) {
  const { ca, cert, key, pfx, passphrase } = contextOptions.get(options.secureContext) ?? options;
  const [firstKey, firstPfx] = [key, pfx].map((given) => [given].flat()[0]);
  const settings = {
    verifies: verifies(options),
    // A function that takes no arguments cannot look at the name.
    checks_name: options.checkServerIdentity?.length !== 0,
    server_name: (options.servername !== options.host && options.servername) || null,
    trusts_defaults: !ca,
    authorities: ca ? asPem(ca) : ownExtraCa(),
    certificate: asPem(cert),
    key: asPem(firstKey),
    pkcs12: asBase64(firstPfx),
    password: asBase64((firstKey ?? firstPfx)?.passphrase ?? passphrase),
  };
  return `PLAYHEAD-CLIENT ${JSON.stringify({ tls: settings, raises_failures: true })}\n`;
}

// Returns TLS options that trust the run's authority too, and no other that they did not before.
function trustingRun(options) {
  const own = contextOptions.get(options.secureContext) ?? options;
  // The run will not verify the upstream, so the socket must not claim to be `authorized`.
  if (!verifies(options)) return { ...options, secureContext: createSecureContext({ ...own, ca: [] }) };
  // A worker's variables may be newer than its process, and so than the authorities that it has.
  if (!own.ca && isMainThread && path.dirname(extraCaFile) === path.dirname(runCaFile)) return options;
  // Naming each default authority again, beside the run's, would take tens of milliseconds.
  const secureContext = createSecureContext(own);
  for (const more of [!own.ca && read(extraCaFile), read(runCaFile)]) if (more) secureContext.context.addCACert(more);
  return { ...options, secureContext };
}

// Makes a socket fail with Node's own error when the run replies that it cannot reach the peer.
function raisingFailures(socket, { ALPNProtocols }) {
  const { push } = socket;
  socket.push = function (chunk, encoding) {
    const isLikely = Buffer.isBuffer(chunk) && FAILURE.equals(chunk.subarray(0, FAILURE.length));
    const [, code, host, port] = (isLikely && FAILURE_REPLY.exec(chunk.toString())) || [];
    if (!code) return push.call(this, chunk, encoding);
    const syscall = /^(ENOTFOUND|EAI_AGAIN)$/.test(code) ? "getaddrinfo" : "connect";
    const error = new Error(`${syscall} ${code} ${host}:${port}`);
    // undici, which offers protocols, asserts that its own listener never sees this code.
    if (ALPNProtocols && code === "ERR_TLS_CERT_ALTNAME_INVALID") socket.once("error", () => (error.code = code));
    else error.code = code;
    socket.destroy(Object.assign(error, { syscall, address: host, port: Number(port) }));
    return false;
  };
  return socket;
}

// Makes a socket to the run send its greeting before its first request, other than a CONNECT.
// If TLS begins instead, the greeting is that of the TLS options.
function greetingLater(socket, options) {
  const { write } = socket;
  socket.write = function (chunk) {
    const start = String(chunk.slice(0, 20));
    if (start && !start.startsWith("CONNECT ")) {
      socket.write = write;
      if (/^[A-Z]+ [/h]/.test(start)) socket.write(greeting(options));
    }
    return write.apply(this, arguments);
  };
  return socket;
}

// Returns a socket that leads to the peer through the run. It can be written to at once.
function openTunnel(options) {
  const { host, port, timeout } = options;
  const peer = `${net.isIPv6(host) ? `[${host}]` : host || "localhost"}:${port}`;
  const socket = connect({ host: proxy.hostname, port: proxy.port, noDelay: true, timeout });
  socket.write(greeting(options));
  socket.write(`CONNECT ${peer} HTTP/1.1\r\nProxy-Authorization: Basic ${credentials}\r\n\r\n`);
  // The proxy's answer is taken out before any reader sees it.
  let received = Buffer.alloc(0);
  const { push } = raisingFailures(socket, options);
  socket.push = (chunk) => {
    received = Buffer.concat([received, chunk || Buffer.alloc(0)]);
    const end = received.indexOf("\r\n\r\n");
    if (chunk && end < 0) return true;
    socket.push = push;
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
  const tunnel = openTunnel({ ...options, timeout: undefined });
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
  const secure = raisingFailures(start({ ...trustingRun(options), socket }), options);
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
    if (!proxy) return original.apply(this, given);
    // `http2` gives the port and the host before the options.
    const [port, host, more, ...last] = given;
    const isSpread = typeof host === "string" && typeof more === "object";
    const [options, ...rest] = isSpread ? [{ ...more, port, host }, ...last] : given;
    const start = (inner) => original.call(this, inner, ...rest);
    // A client that obeys the proxy variables has made its own tunnel.
    if (isSecure && isRun(options?.socket?.remoteAddress, options?.socket?.remotePort)) {
      options.socket.write(greeting(options));
      return raisingFailures(start(trustingRun(options)), options);
    }
    const isOwnPeer = options?.port && !options.socket && !options.path;
    if (!(isOwnPeer && isHttp(options, this))) return original.apply(this, given);
    if (isRun(options.host, options.port)) {
      return greetingLater(raisingFailures(start(options), options), options);
    }
    if (isSecure) return openSecureTunnel(options, start);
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
// They would then send a request to the host in its `Host` header, so they get tunnels instead.
for (const each of [http, https]) {
  if (hasNoProxy(null, each.globalAgent)) continue;
  each.globalAgent = new each.Agent({ ...each.globalAgent.options, proxyEnv: undefined });
}

// A request or an agent may open its own connection, as `ws` does, from the request's options.
const isForRequest = (options) => typeof options.createConnection === "function" || "_agentKey" in options;

for (const name of ["connect", "createConnection"])
  redirect(net, name, { isSecure: false, isHttp: (it) => isAnnounced(it) || isForRequest(it) });
redirect(tls, "connect", { isSecure: true, isHttp: (it) => offersHttp(it) || isForRequest(it) });
redirect(http.Agent.prototype, "createConnection", { isSecure: false, isHttp: hasNoProxy });
redirect(https.Agent.prototype, "createConnection", { isSecure: true, isHttp: hasNoProxy });

// Wraps a function that loads a `.env` file, so that the file can set the two variables that name
// the start-up files. Those files stay first in them.
function withoutStartupFiles(load) {
  const ours = [
    ["PYTHONPATH", __dirname, path.delimiter],
    ["NODE_OPTIONS", `--require "${__filename.replace(/["\\]/g, "\\$&")}"`, " "],
  ];
  return function () {
    const { env } = process;
    const present = ours.filter(([name, value]) => env[name]?.includes(value));
    for (const [name, value] of present) if (env[name] === value) delete env[name];
    try {
      return load.apply(this, arguments);
    } finally {
      for (const [name, value, separator] of present)
        if (!env[name]?.includes(value)) env[name] = env[name] ? value + separator + env[name] : value;
    }
  };
}

if (process.loadEnvFile) process.loadEnvFile = withoutStartupFiles(process.loadEnvFile);
const { load } = Module.prototype;
Module.prototype.load = function (file) {
  const loaded = load.apply(this, arguments);
  if (/\/node_modules\/dotenv\//.test(file) && typeof this.exports?.config === "function")
    Reflect.set(this.exports, "config", withoutStartupFiles(this.exports.config));
  return loaded;
};

// The hooks in front of the agent's own tools: where a wheel has them, or else in a checkout.
if (process.env.PLAYHEAD_TOOLS) {
  const folders = ["../../playhead_node", "../../../client/js/tools"].map((each) => path.join(__dirname, each));
  require(path.join(folders.find(fs.existsSync), "loading.cjs")).register();
}
