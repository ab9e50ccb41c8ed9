// Only type-checked: the package as a CommonJS module sees it.
import { MismatchError, type ToolCall, load, tool, useCassette } from "playhead-client";

const refund = tool(async (db: Map<string, number>, id: string) => db.get(id), {
  name: "refund",
  arguments: (_, id) => ({ id }),
  classes: [MismatchError],
});
export const amount: Promise<number | undefined> = refund(new Map(), "A-1");
export const calls: Promise<ToolCall[]> = useCassette(
  "refund",
  { tools: true },
  async (run) => run.toolCalls,
);
export const answer: Promise<string | null> = load("@last").then((run) => run.answer);
// @ts-expect-error There is no such mode.
useCassette("refund", () => {}, { mode: "rewrite" });
// @ts-expect-error The tool keeps its parameters.
refund("A-1");
