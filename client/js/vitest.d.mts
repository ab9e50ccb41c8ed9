import "vitest";
import type { CassetteOptions, Run } from "./index.cjs";

declare module "vitest" {
  interface TestContext {
    /** This test's run, so far. */
    readonly cassette: Run;
  }
}

/**
 * Sets the options of the cassettes in this file or `describe`, on top of those around it.
 * With a `name`, its tests use that cassette. With `false` they have none, and their calls go live.
 */
export function cassetteOptions(options: (CassetteOptions & { name?: string | URL }) | false): void;
