// Defines `useCassette`. The engine starts only when it is called.
"use strict";

const { Block } = require("./block.cjs");
const { PlayheadError } = require("./errors.cjs");
const { asPath } = require("./run.cjs");

/** A test runner's set-up sets `around`, to take a test's own cassette out of the way meanwhile. */
const testRunner = { around: (use) => use() };

/** Replays a cassette, or records it, while a function runs. index.d.cts describes it. */
async function useCassette(given, ...rest) {
  const name = asPath(given);
  const [work, { signal, ...options } = {}] = typeof rest[0] === "function" ? rest : rest.reverse();
  if (typeof name !== "string" || typeof work !== "function")
    throw new PlayheadError(
      'useCassette needs a name and a function: useCassette("refund", async () => {})',
    );
  if (Block.current && Block.scope.getStore() === Block.current)
    throw new PlayheadError(`cannot use the cassette ${name} inside another: they cannot nest`);
  return testRunner.around(async () => {
    const block = await Block.open({ name }, options);
    const outcome = await outcomeOf(() => Block.scope.run(block, work, block.run), signal);
    const { error, report } = await block.close(outcome);
    if (report) console.error(report);
    if (error || outcome.failed) throw error ?? outcome.cause;
    return outcome.value;
  });
}

function outcomeOf(work, signal) {
  const ended = new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
    Promise.resolve(work()).then(resolve, reject);
  });
  return ended.then(
    (value) => ({ failed: false, value }),
    (cause) => ({ failed: true, cause }),
  );
}

module.exports = { testRunner, useCassette };
