// A weather agent on the Vercel AI SDK. Its provider is made at import time.
import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, generateText, stepCountIs, streamText, tool } from "ai";
import { appendFileSync } from "node:fs";
import { z } from "zod";

const settings = {
  model: openai("gpt-4o"),
  stopWhen: stepCountIs(5),
  temperature: Number(process.env.TEMPERATURE ?? 0),
  maxRetries: 0,
  tools: {
    weather: tool({
      description: "Get the weather in a city, in Celsius",
      inputSchema: z.object({ city: z.string() }),
      execute: async ({ city }) => {
        appendFileSync("looked-up.txt", `${city}\n`);
        return { city, temperature: city.length * 3 };
      },
    }),
  },
};

export const ask = async (prompt: string) => (await generateText({ ...settings, prompt })).text;
export const askStreaming = async (prompt: string) => streamText({ ...settings, prompt }).text;
export const askAgent = async (prompt: string) =>
  (await new ToolLoopAgent(settings).generate({ prompt })).text;
export const askOrApologise = (prompt: string) => ask(prompt).catch(() => "Sorry.");
