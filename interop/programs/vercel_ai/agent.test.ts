import { useCassette } from "playhead-client";
import { cassetteOptions } from "playhead-client/vitest";
import { describe, expect, test, vi } from "vitest";
import { ask, askAgent, askOrApologise, askStreaming } from "./agent.js";

test("looks the weather up", async ({ cassette }) => {
  expect(await ask("Weather in Oslo?")).toContain("12");
  expect(cassette.toolCalls.map((call) => call.arguments)).toEqual([{ city: "Oslo" }]);
  await cassette.check({ kind: "tool_called", tool: "weather" });
  await expect(cassette.check({ kind: "tool_called", tool: "refund" })).rejects.toThrow("refund");
});

test("makes no call", () => expect(1 + 1).toBe(2));

test("swallows errors", async () => {
  await askOrApologise("Weather in Bern?");
});

test.each(["Rome", "Paris"])("has one title for each row", async (city) => {
  expect(await askStreaming(`Weather in ${city}?`)).toContain(city);
});

describe.concurrent("at once", () => {
  test.for(["Lima", "Quito", "Accra", "Cairo", "Delhi", "Hanoi", "Seoul"])(
    "in %s",
    async (city, { cassette }) => {
      await askAgent(`Weather in ${city}?`);
      expect(cassette.answer).toContain(city);
    },
  );
});

let tries = 0;
test("passes at its second try", { retry: 1 }, async () => {
  await ask("Weather in Riga?");
  expect(++tries).toBe(2);
});

test("skips itself", ({ skip }) => skip());

test("has fake timers", async ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  expect(await ask("Weather in Kyiv?")).toContain("Kyiv");
});

test("names its cassette", async () => {
  const answer: string = await useCassette("named", () => ask("Weather in Doha?"));
  expect(answer).toContain("Doha");
});

describe("with recorded tools", () => {
  cassetteOptions({ tools: true });

  test.for([ask, askStreaming, askAgent])("by way %#", async (way, { cassette }) => {
    expect(await way("Weather in Atlantis?")).toContain("24");
    expect(cassette.toolCalls[0].duration_ms).toBeTypeOf("number");
  });
});
