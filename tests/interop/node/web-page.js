// An MCP client inside a web page: the TypeScript SDK 2.x, with OAuth. Its state outlives a visit to the sign-in pages.

import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const load = (key) => () => JSON.parse(sessionStorage.getItem(key)) ?? undefined;
const save = (key) => (value) => sessionStorage.setItem(key, JSON.stringify(value));

const authProvider = {
  redirectUrl: `${location.origin}/callback`,
  clientMetadata: { client_name: "Web page", redirect_uris: [`${location.origin}/callback`] },
  clientInformation: load("client"),
  saveClientInformation: save("client"),
  tokens: load("tokens"),
  saveTokens: save("tokens"),
  codeVerifier: load("verifier"),
  saveCodeVerifier: save("verifier"),
  discoveryState: load("discovery"),
  saveDiscoveryState: save("discovery"),
  redirectToAuthorization: save("signInAt"),
};

// Lists the tools and makes one call, or answers with the address at which to sign in first.
window.useGateway = async ({ url, mode, call }) => {
  const client = new Client({ name: "web page", version: "1" }, { versionNegotiation: { mode } });
  const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
  if (location.search) await transport.finishAuth(new URLSearchParams(location.search));
  try {
    await client.connect(transport);
  } catch (error) {
    if (error instanceof UnauthorizedError) return { signInAt: load("signInAt")() };
    throw error;
  }
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const progress = [];
  const result = await client.callTool(call, { onprogress: (report) => progress.push(report.progress) });
  const seen = { tools, result, progress, session: Boolean(transport.sessionId) };
  await client.close();
  return seen;
};
