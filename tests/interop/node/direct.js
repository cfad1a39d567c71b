// Uses one server directly with the TypeScript SDK's client: lists its tools, and calls `echo` with each text.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { obey } from "./lines.js";

const options = { timeout: 10_000 };

function transportFor({ type, url, command, args }) {
  if (command) return new StdioClientTransport({ command, args });
  return new (type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport)(new URL(url));
}

async function use({ entry, texts }) {
  const client = new Client({ name: "typescript", version: "1" });
  try {
    await client.connect(transportFor(entry), options);
    const [names, results] = [[], []];
    let cursor;
    do {
      const page = await client.listTools(cursor && { cursor }, options);
      names.push(...page.tools.map((tool) => tool.name));
      cursor = page.nextCursor;
    } while (cursor);
    for (const text of texts) {
      results.push(await client.callTool({ name: "echo", arguments: { text } }, undefined, options));
    }
    // Half a surrogate pair is U+FFFD to whoever reads it as UTF-8.
    const readable = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
    return JSON.parse(JSON.stringify([names, results], readable));
  } finally {
    await client.close();
  }
}

await obey({ use });
