// A refund agent on the Vercel AI SDK, with orders in SQLite and a mail service. It knows nothing of Playhead.
import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, stepCountIs, tool } from "ai";
import { randomUUID } from "node:crypto";
import { DatabaseSync } from "node:sqlite";
import { z } from "zod";

function query(sql, ...values) {
  const database = new DatabaseSync("shop.db");
  try {
    return database.prepare(sql).get(...values);
  } finally {
    database.close();
  }
}

const agent = new ToolLoopAgent({
  model: openai("gpt-4o"),
  instructions: "You handle refunds for a shop. Always confirm one by email.",
  stopWhen: stepCountIs(10),
  tools: {
    lookup_order: tool({
      inputSchema: z.object({ order_id: z.string() }),
      execute({ order_id }) {
        const order = query("select * from orders where id = ?", order_id);
        if (!order) throw new RangeError(`there is no order ${order_id}`);
        return order;
      },
    }),
    create_refund: tool({
      inputSchema: z.object({ order_id: z.string() }),
      async *execute({ order_id }) {
        yield { status: "working" };
        const made = query(
          "insert into refunds values (?, ?) returning id",
          randomUUID(),
          order_id,
        );
        yield { refund_id: made.id, at: new Date() };
      },
      toModelOutput: ({ output }) => ({
        type: "text",
        value: `refund_id ${output.refund_id} at ${output.at.getTime()}`,
      }),
    }),
    send_email: tool({
      inputSchema: z.object({ to: z.string(), body: z.string() }),
      async execute(email) {
        const response = await fetch("https://mail.example.com/send", {
          method: "POST",
          body: JSON.stringify(email),
        });
        return response.json();
      },
    }),
  },
});

const { textStream } = await agent.stream({
  prompt: "The teapot of order A-1001 arrived broken. Please refund it.",
});
for await (const text of textStream) process.stdout.write(text);
