// These replay the cassettes of same.test.mjs in ways that must fail.
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";
import { CassetteError, MismatchError, tool, useCassette } from "playhead-client";
import { MODEL_URL, ask, ran } from "./support.mjs";

const fails = (use, name, message) => assert.rejects(use, { name, message });
const connectToModel = () => net.connect(new URL(MODEL_URL).port, "127.0.0.1");

test("a swallowed miss", () =>
  fails(
    useCassette("one", () => ask("three").catch(() => {})),
    "MismatchError",
    /three/,
  ));

test("a miss that the agent throws is the cause", () =>
  assert.rejects(
    useCassette("one", () => ask("three")),
    (error) => error instanceof MismatchError && /playhead/.test(error.cause.message),
  ));

test("an unplayed call", async () => {
  await fails(
    useCassette("one", () => {}),
    "MismatchError",
    /allowUnplayed: true/,
  );
  await useCassette("one", () => {}, { allowUnplayed: true });
});

test("the function's own error", () =>
  fails(
    useCassette("one", () => null.x),
    "TypeError",
    /null/,
  ));

test("mistakes", async () => {
  await assert.rejects(
    useCassette("missing", () => {}),
    CassetteError,
  );
  await fails(
    useCassette("one", { allowUnplayd: true }, () => {}),
    "PlayheadError",
    /allowUnplayed/,
  );
  await fails(
    useCassette(() => {}),
    "PlayheadError",
    /needs a name/,
  );
  await fails(
    useCassette("one", () => useCassette("two", () => {})),
    "PlayheadError",
    /cannot nest/,
  );
});

test("a socket of the agent's own, new or old", async () => {
  const old = connectToModel();
  await once(old, "connect");
  for (const use of [connectToModel, () => old]) {
    const work = () => once(use().end("GET / HTTP/1.0\r\n\r\n"), "error");
    await fails(useCassette("one", work), "MismatchError", /went around the cassette/);
  }
});

test("a call that outlives its block", async () => {
  let late, release;
  const released = new Promise((resolve) => (release = resolve));
  await useCassette("one", () => ((late = released.then(() => ask("late"))), ask("one")));
  release();
  await assert.rejects(late, (error) => /after its cassette had closed/.test(error.cause.message));
});

test("a signal closes a block that never ends", () => {
  const forever = () => new Promise(() => {});
  const controller = new AbortController();
  return fails(
    useCassette("one", () => (controller.abort(), forever()), { signal: controller.signal }),
    "AbortError",
    /abort/,
  );
});

test("a tool with other arguments", () => {
  const lookup = tool((id) => ran(id), { name: "lookup" });
  return fails(
    useCassette("tools", () => lookup("B-7")),
    "MismatchError",
    /B-7/,
  );
});
