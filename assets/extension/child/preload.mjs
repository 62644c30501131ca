/**
 * Loads Pi's code before there is an agent for it, and then runs Pi as its own script would have.
 *
 * The arguments are Pi's script and the provider API to load. The first line of input is a `Launch`. Nothing of the
 * user's is read before that, so the agent sees the same as one that starts cold.
 */

import { once } from "node:events";
import { realpathSync } from "node:fs";
import { enableCompileCache } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";

/** @typedef {{ args: string[], cwd: string, env: Record<string, string | null> }} Launch */

const [node = "", , script = "", api = ""] = process.argv;
const entry = pathToFileURL(realpathSync(script));
let isWanted = false;

/** @returns {Promise<Launch>} */
async function readLaunch() {
  let input = Buffer.alloc(0);
  while (!input.includes("\n")) {
    await once(process.stdin, "readable");
    const chunk = process.stdin.read();
    // The server has no use for this process.
    if (chunk === null) process.exit(0);
    input = Buffer.concat([input, chunk]);
  }
  isWanted = true;
  const end = input.indexOf("\n");
  process.stdin.unshift(input.subarray(end + 1));
  return JSON.parse(input.subarray(0, end).toString());
}

/** @returns {Promise<void>} */
async function load() {
  /** @type {typeof import("@earendil-works/pi-coding-agent")} */
  const pi = await import(new URL("index.js", entry).href);
  await new Promise((resolve) => setImmediate(resolve));
  if (isWanted) return;
  const nowhere = fileURLToPath(new URL("nowhere", import.meta.url));
  process.env.PI_AGENTS_API = api;
  await pi.discoverAndLoadExtensions([fileURLToPath(new URL("rehearsal.ts", import.meta.url))], nowhere, nowhere);
}

process.argv = [node, script];
enableCompileCache();
// A Pi that is laid out differently only starts more slowly.
const [{ args, cwd, env }] = await Promise.all([readLaunch(), load().catch(() => {})]);
for (const [name, value] of Object.entries(env)) {
  if (value === null) delete process.env[name];
  else process.env[name] = value;
}
// The agent has been stopped meanwhile, and Pi would not hear of that.
if (process.stdin.readableEnded) process.exit(0);
process.chdir(cwd);
process.argv.push(...args);
await import(entry.href);
