// Adapts the Vercel AI SDK: hooks the `execute` of each tool that `ai` is given.
//
// Its agent classes call the same functions as users do. A module's exports cannot be replaced
// from outside, so `withAdapter` adds a line to its source, which rebinds those functions.
"use strict";

const fs = require("node:fs");
const { types } = require("node:util");
const { announce, hooked } = require("./calls.cjs");
const { beforeEachRequest } = require("./requests.cjs");
const { isLiteral } = require("./values.cjs");

const HOOK = "vercel-ai";
const KEY = "playhead.vercel-ai.1";
const MAJOR_VERSIONS = [5, 6, 7];
const ENTRY = /^(.*\/node_modules\/ai)\/dist\/index\.[cm]?js$/;
const NEEDED = ["generateText", "streamText"];
const FUNCTIONS = [...NEEDED, "streamTextLowMemory"];
const USER_AGENT = "ai-sdk/provider-utils/";
const UNSEEN =
  "the package ai is in a bundle, or was loaded before its adapter " +
  "(under node:test, run `node --import playhead-client/register --test`)";

// Whether the run has been told that `ai` is hooked, or why it is not.
let hasAnnounced = false;

const isEntry = (file) => ENTRY.test(file);

/** Returns the source of an entry of `ai`, with a last line that calls the adapter. */
function withAdapter(source, file) {
  const { version } = JSON.parse(fs.readFileSync(`${ENTRY.exec(file)[1]}/package.json`, "utf8"));
  const found = FUNCTIONS.filter((name) =>
    new RegExp(`^(async )?function ${name}\\(`, "m").test(source),
  );
  const isKnown =
    MAJOR_VERSIONS.includes(parseInt(version)) && NEEDED.every((name) => found.includes(name));
  const adapter = `globalThis[Symbol.for("${KEY}")]`;
  const line = isKnown
    ? `if (${adapter}) [${found}] = ${adapter}.adapt([${found}]);`
    : `${adapter}?.decline(${JSON.stringify(version)});`;
  return source.includes(KEY) ? source : `${source}\n${line}\n`;
}

/** Readies this thread for the line that `withAdapter` adds. Returns false if it was ready. */
function install() {
  if (globalThis[Symbol.for(KEY)]) return false;
  globalThis[Symbol.for(KEY)] = { adapt, decline };
  // Node cannot list the ES modules that it has loaded, so only a request shows one that was missed.
  beforeEachRequest(({ headers }) => {
    if (!hasAnnounced && String(headers).includes(USER_AGENT)) tellRun(UNSEEN);
  });
  return true;
}

function tellRun(problem) {
  hasAnnounced = true;
  announce({ hook: HOOK, problem });
}

function decline(version) {
  tellRun(`version ${version} of the package ai is not known`);
}

function adapt(functions) {
  tellRun();
  const apply = (original, self, [options, ...rest]) =>
    original.call(self, withHooks(options), ...rest);
  return functions.map((each) => new Proxy(each, { apply }));
}

function withHooks(options) {
  if (!options?.tools) return options;
  const entries = Object.entries(options.tools).map(([name, tool]) => [
    name,
    hookedTool(name, tool),
  ]);
  return copyWith(options, "tools", Object.fromEntries(entries));
}

// A tool with no `execute` is the client's or the provider's, an MCP tool has an exchange of its
// own, and a caller only runs other tools.
const isOwn = (tool) =>
  typeof tool?.execute === "function" &&
  tool.toModelOutput?.name !== "mcpToModelOutput" &&
  !/\bself\.callTool\(/.test(tool.execute) &&
  !tool.experimental_toolCaller;

function hookedTool(name, tool) {
  if (!isOwn(tool)) return tool;
  const execute = hooked(tool.execute, { hook: HOOK, name, isAwaited: true, describeCall });
  return copyWith(tool, "execute", execute.bind(tool));
}

function describeCall(input, options) {
  const context = options?.context ?? options?.experimental_context;
  const before = dataIn(context);
  return {
    arguments: isLiteral(input) ? input : { input },
    callId: options?.toolCallId,
    signal: options?.abortSignal,
    steers() {
      const after = dataIn(context);
      const isSame =
        before.length === after.length && before.every((each, at) => Object.is(each, after[at]));
      return isSame ? undefined : "it writes to the context";
    },
  };
}

/** Lists all the data in a context. What is inside an instance, such as a database's client, is none. */
function dataIn(context) {
  const [found, seen] = [[context], new Set()];
  for (const each of found) {
    if (seen.has(each)) continue;
    seen.add(each);
    const isCollection = Array.isArray(each) || types.isMap(each) || types.isSet(each);
    const hasFields = isLiteral(each) || (each && each === context);
    for (const entry of isCollection ? each.entries() : hasFields ? Object.entries(each) : [])
      found.push(...entry);
  }
  return found;
}

function copyWith(object, key, value) {
  const changed = { [key]: { value, enumerable: true, writable: true, configurable: true } };
  return Object.create(Object.getPrototypeOf(object), {
    ...Object.getOwnPropertyDescriptors(object),
    ...changed,
  });
}

module.exports = { install, isEntry, withAdapter };
