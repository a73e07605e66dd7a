// The official TypeScript client. It makes the given calls, and prints all that it was told.
// Usage: client.mts CALLS (URL | COMMAND...)

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [calls, target, ...args] = process.argv.slice(2);
const requestInit = { headers: { Authorization: `Bearer ${process.env.KEY}` } };
const transport = target.startsWith("http")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit })
  : new StdioClientTransport({ command: target, args, env: process.env as Record<string, string> });

const client = new Client({ name: "test", version: "1" }, { capabilities: { sampling: {}, elicitation: {} } });
client.setRequestHandler(CreateMessageRequestSchema, () => ({
  role: "assistant",
  model: "none",
  content: { type: "text", text: "Sampled." },
}));
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Given" } }));
await client.connect(transport);

const offers = client.getServerCapabilities();
const told: Record<string, unknown> = { instructions: client.getInstructions(), tools: (await client.listTools()).tools };
if (offers?.prompts) {
  const { prompts } = await client.listPrompts();
  told.prompts = [prompts, await client.getPrompt({ name: prompts[0].name })];
}
if (offers?.resources) {
  const { resources } = await client.listResources();
  told.resources = [resources, await client.readResource({ uri: resources[0].uri })];
}
const results: unknown[] = [];
let hasProgress = false;
for (const [name, given] of JSON.parse(calls) as [string, Record<string, unknown>][]) {
  results.push(await client.callTool({ name, arguments: given }, undefined, { onprogress: () => (hasProgress = true) }));
}
console.log(JSON.stringify({ ...told, results, has_progress: hasProgress }));
await client.close();
