// oidc-provider on loopback ports: node identity-provider.js PEOPLE HOST
// PEOPLE is JSON, claims by subject. It serves two issuers, which differ in where those claims are to be
// had, and prints their ports. HOST is the name that they go by. PUT /people replaces PEOPLE, as an admin
// of the provider would change them.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

let people = JSON.parse(process.argv[2]);
const host = process.argv[3];
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

// Its own development pages would fetch a web font.
const LOGIN_PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form method="post"><label>Subject <input name="subject"></label><button>Log in</button>
<button name="cancel">Cancel</button></form>`;

async function logIn(provider, request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(LOGIN_PAGE);
  const form = new URLSearchParams(await text(request));
  if (form.has("cancel")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = form.get("subject");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

async function serve({ userinfo }) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  const provider = new Provider(`http://${host}:${port}`, {
    claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
    cookies: { keys: [randomUUID()] },
    // With UserInfo on, its ID tokens carry none of the claims above.
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      userinfo: { enabled: userinfo },
    },
    findAccount: (_, sub) =>
      people[sub] ? { accountId: sub, claims: () => ({ sub, ...people[sub] }) } : undefined,
    jwks: { keys: [key] },
    pkce: { required: () => true },
    renderError: (context, error) => void (context.body = error),
    rotateRefreshToken: true, // and a second use of one revokes its whole grant
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
  });
  const handle = provider.callback();
  server.on("request", async (request, response) => {
    if (request.url.startsWith("/interaction/")) return logIn(provider, request, response);
    if (request.url !== "/people") return handle(request, response);
    people = JSON.parse(await text(request));
    response.end();
  });
  return port;
}

console.info = console.error; // its notices must not get in the way of the ports
const ports = { "ID token": await serve({ userinfo: false }), UserInfo: await serve({ userinfo: true }) };
console.log(JSON.stringify(ports));
