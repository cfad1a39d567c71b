// Starts a Chromium that can reach only this machine.

import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const LOOPBACK_ONLY = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-gpu",
  "--disable-quic",
  "--disable-sync",
  "--no-first-run",
  "--no-proxy-server",
  "--host-resolver-rules=MAP localhost 127.0.0.1, MAP chat.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

const WRAPPER = fileURLToPath(new URL("chromium.sh", import.meta.url));

export const launch = (program) =>
  chromium.launch({
    executablePath: process.platform === "win32" ? program : WRAPPER,
    env: { ...process.env, CHROMIUM: program },
    args: LOOPBACK_ONLY,
  });
