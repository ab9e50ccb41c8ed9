// An agent's clients, all made at import time, and so before any cassette.
import { appendFileSync } from "node:fs";

const { fetch } = globalThis;
export const MODEL_URL = process.env.OPENAI_BASE_URL;

export async function ask(content, base = MODEL_URL) {
  const body = JSON.stringify({ model: "gpt-4o", messages: [{ role: "user", content }] });
  const response = await fetch(`${base}/chat/completions`, { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).choices[0].message.content;
}

export const ran = (what) => appendFileSync("ran.txt", `${what}\n`);
