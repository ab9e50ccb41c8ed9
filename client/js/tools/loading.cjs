// Applies the adapter to `ai` when that is loaded, by `import` or by `require`.
"use strict";

const Module = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { install, isEntry, withAdapter } = require("./vercel-ai.cjs");

function adapted(url, loaded) {
  const file = url.startsWith("file:") ? fileURLToPath(url) : "";
  if (!loaded.source || !isEntry(file)) return loaded;
  return { ...loaded, source: withAdapter(Buffer.from(loaded.source).toString(), file) };
}

function register() {
  if (!install()) return;
  const { _compile } = Module.prototype;
  Module.prototype._compile = function (source, file, ...rest) {
    return _compile.call(this, isEntry(file) ? withAdapter(source, file) : source, file, ...rest);
  };
  const [major, minor] = process.versions.node.split(".").map(Number);
  // Before these versions, synchronous hooks break loaders that have a thread, such as tsx.
  if (major > 25 || (major === 25 && minor >= 2) || (major === 24 && minor >= 12))
    Module.registerHooks({ load: (url, context, next) => adapted(url, next(url, context)) });
  else Module.register?.("./loader.mjs", pathToFileURL(__filename));
}

module.exports = { adapted, register };
