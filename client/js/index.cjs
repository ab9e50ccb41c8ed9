// Playhead's client for Node. index.d.cts describes what it exports.
"use strict";

const { CassetteError, MismatchError, PlayheadError } = require("./errors.cjs");
const { load } = require("./run.cjs");
const { trackPools } = require("./sockets.cjs");
const { tool } = require("./tools/tool.cjs");
const { useCassette } = require("./use.cjs");

// An agent that imports only `tool` gets no patch. This only listens.
trackPools();

module.exports = { CassetteError, MismatchError, PlayheadError, load, tool, useCassette };
