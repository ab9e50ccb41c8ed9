// Gives each Vitest test a cassette of its own. It is named in `setupFiles`.
import { createRequire } from "node:module";
import { beforeAll, beforeEach } from "vitest";

// By `require`, so that all share one copy whether or not Vitest transforms this file.
const require = createRequire(import.meta.url);
require("./index.cjs");
const { TestFile } = require("./test-file.cjs");

// Longer than any wait of the client's own, whose message says more than a timeout's.
const HOOK_MS = 150_000;

const { ctx, filepath } = globalThis.__vitest_worker__ ?? {};
// These load modules in their own way, and each file would patch the process once more.
if (ctx?.pool?.startsWith("vm"))
  throw new Error(`playhead-client needs the pool forks or threads, not ${ctx.pool}`);

// A test file that imports `cassetteOptions` may get a second copy of this module.
const file = await TestFile.forSetUp(filepath);

if (file) {
  // Which argument is the file's task depends on Vitest's version.
  beforeAll(function () {
    file.begin([...arguments].find((each) => each?.tasks));
    return () => file.end();
  }, HOOK_MS);

  beforeEach(async function () {
    const [context] = arguments;
    // Unlike `afterEach`, this comes after the fixtures' teardown, and even if another hook fails.
    context.onTestFinished(() => file.endTest(context.task), HOOK_MS);
    await file.beginTest(context.task);
    Object.defineProperty(context, "cassette", { get: () => file.run, configurable: true });
  }, HOOK_MS);
}

/** Sets the options of the cassettes in this file or `describe`. vitest.d.mts describes it. */
export function cassetteOptions(options) {
  beforeAll(() => TestFile.current.enterSuite(options), HOOK_MS);
}
