// Shows each HTTP request of this thread to a function, in the async context of its caller.
"use strict";

const diagnostics = require("node:diagnostics_channel");
const { ClientRequest } = require("node:http");

/**
 * Calls `edit(request, addHeader, origin)` before each request of `fetch`, undici, `http` and
 * `https` is sent. It may change `request.path`.
 */
function beforeEachRequest(edit) {
  diagnostics.subscribe("undici:request:create", ({ request }) =>
    edit(request, (name, value) => request.addHeader(name, value), String(request.origin)),
  );
  const { _implicitHeader } = ClientRequest.prototype;
  ClientRequest.prototype._implicitHeader = function () {
    const origin = `${this.protocol}//${this.getHeader("host") ?? this.host}`;
    if (!this.headersSent) edit(this, (name, value) => this.setHeader(name, value), origin);
    return _implicitHeader.apply(this, arguments);
  };
}

module.exports = { beforeEachRequest };
