// Shows a run to assertions: one that is under way, one that has ended, or a stored cassette.
"use strict";

const { fileURLToPath } = require("node:url");
const { context, ownEngine } = require("./engine.cjs");
const { failedCheck } = require("./errors.cjs");

const asPath = (given) => (given instanceof URL ? fileURLToPath(given) : given);
const collected = new FinalizationRegistry(([engine, id]) =>
  engine.ask(`runs/${id}/release`).catch(() => {}),
);

/** Answers questions about a run. index.d.cts describes them. */
class Run {
  #engine;
  #id;

  constructor(engine, { id, path }) {
    this.#engine = engine;
    this.#id = id;
    this.path = path;
    collected.register(this, [engine, id]);
  }

  get toolCalls() {
    return this.#ask("tool-calls").calls;
  }

  get modelCalls() {
    return this.#ask("model-calls").calls;
  }

  get answer() {
    return this.#ask("answer").answer;
  }

  metrics({ expect } = {}) {
    return this.#ask("metrics", { expect: expect && [expect].flat() }).metrics;
  }

  sql(query, parameters) {
    return this.#ask("sql", { query, parameters, cwd: process.cwd() }).rows;
  }

  async verdicts(rules, options) {
    return (await this.#decide(rules, options)).verdicts;
  }

  async check(rules, options) {
    const { passed, report } = await this.#decide(rules, options);
    if (!passed) throw failedCheck(report);
  }

  // Not blocking, since a judge waits for its model.
  #decide(rules, { workspace } = {}) {
    const body = {
      rules: withPatterns(asPath(rules)),
      cwd: process.cwd(),
      workspace: asPath(workspace),
    };
    return this.#engine.ask(`runs/${this.#id}/verdicts`, body);
  }

  #ask(route, body) {
    return this.#engine.askSync(`runs/${this.#id}/${route}`, body);
  }
}

/** Returns JSON in which each RegExp is its pattern and flags. JSON itself would make it `{}`. */
function withPatterns(given) {
  const replace = (_, value) => {
    if (!(value instanceof RegExp)) return value;
    const flags = value.flags.replace(/[^ims]/g, "");
    return (flags && `(?${flags})`) + value.source;
  };
  return JSON.parse(JSON.stringify(given ?? null, replace));
}

async function load(name) {
  const engine = await ownEngine();
  const loaded = await engine.ask("load", { context: context(), name: asPath(name) });
  if (loaded.report) console.error(loaded.report);
  return new Run(engine, loaded);
}

module.exports = { Run, asPath, load, withPatterns };
