// Stops TCP connections that go around the listeners, so that a replay cannot go live by accident.
"use strict";

const diagnostics = require("node:diagnostics_channel");
const net = require("node:net");

// The open connections of HTTP clients, which their pools would use again.
const pooled = new Set();
// For each socket, the rules by which it was last allowed.
const allowedBy = new WeakMap();
const hostNames = new WeakMap();

/**
 * Has each connection judged by the rules that `currentRules()` gives, if any: as it is opened,
 * and as it is first written to under other rules. `rules.whyStop(connection)` gives a reason or none.
 */
function watch(currentRules) {
  const refusal = (socket, peer, isNew) => {
    const rules = currentRules();
    if (!rules || allowedBy.get(socket) === rules) return null;
    try {
      const connection = peer();
      const reason = connection && rules.whyStop({ ...connection, new: isNew });
      if (reason) return Object.assign(new Error(reason), { code: "EPERM" });
    } catch (error) {
      return error;
    }
    allowedBy.set(socket, rules);
    return null;
  };

  const { connect, _writeGeneric } = net.Socket.prototype;
  net.Socket.prototype.connect = function (...args) {
    const [{ host, port, path }] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
    hostNames.set(this, host || "localhost");
    const error = refusal(
      this,
      () => !path && port && { host: host || "localhost", port: Number(port) },
      true,
    );
    if (!error) return connect.apply(this, args);
    // Later, as any failure to connect is, and with writes held until then.
    this.connecting = true;
    process.nextTick(() => this.destroy(error));
    return this;
  };
  net.Socket.prototype._writeGeneric = function (writev, data, encoding, done) {
    const peer = () => {
      const { remoteAddress: ip, remotePort: port } = this;
      return port && { host: hostNames.get(this) ?? (this.servername || ip), ip, port };
    };
    const error = !this.server && !this.connecting && refusal(this, peer, false);
    return error ? done(error) : _writeGeneric.apply(this, arguments);
  };
}

/** Notes the connections that HTTP clients open from now on. */
function trackPools() {
  const remember = (socket) => {
    if (!socket || socket.destroyed || pooled.has(socket)) return;
    pooled.add(socket);
    socket.once("close", () => pooled.delete(socket));
  };
  diagnostics.subscribe("undici:client:connected", ({ socket }) => remember(socket));
  diagnostics.subscribe("http.client.response.finish", ({ request }) => remember(request.socket));
}

/** Returns the connections that HTTP clients have open. */
const pooledSockets = () => [...pooled];

// Pools stop an idle connection from keeping the process alive.
const isIdle = (socket) => (socket._handle?._parent ?? socket._handle)?.hasRef?.() === false;

/** Closes connections, and waits until their pools know it. */
function close(sockets) {
  return Promise.all(
    sockets.map((socket) => new Promise((done) => socket.once("close", done).destroy())),
  );
}

module.exports = { close, isIdle, pooledSockets, trackPools, watch };
