/** Replaces Pi's built-in tools with the same tools, working in the agent's sandbox or on its host. */

import { homedir } from "node:os";
import { basename, matchesGlob, resolve, sep } from "node:path";
import * as builtin from "@earendil-works/pi-coding-agent";
import { collect, type Operation, type Place, perform } from "./place.ts";

type Tool = builtin.ToolDefinition;
type Call = (operation: Operation) => ReturnType<typeof collect>;

const PLACED = ["bash", "read", "write", "edit", "ls", "find", "grep"];
const SEARCH_MATCHES = 100;

/** Files of this machine that the agent is told about: the full outputs of its commands, and a host agent's skills. */
const local = { files: new Set<string>(), folders: [] as string[] };

const names = (output: Buffer): string[] => output.toString().split("\0").filter(Boolean);
const nothing = async (): Promise<void> => {};

/** `*` matches hidden files too, as it does in Pi's own tool. */
function isMatch(path: string, pattern: string): boolean {
  const plain = (text: string): string => text.replace(/^\.\//, "").replace(/(^|\/)\./g, "$1\u0001");
  return matchesGlob(plain(pattern.includes("/") ? path : basename(path)), plain(pattern));
}

/** Each call gets a tool of its own, so that its operations share the call's signal and one fetch. */
function perCall<T extends { execute: (...args: never[]) => unknown }>(place: Place, create: (call: Call) => T): Tool {
  const make = (signal?: AbortSignal): Tool => create((operation) => collect(place, operation, signal)) as never;
  return { ...make(), execute: (id, args, signal, ...rest) => make(signal).execute(id, args, signal, ...rest) };
}

function reading(call: Call): builtin.ReadOperations {
  let fetched: ReturnType<Call> | undefined;
  const read = (path: string): ReturnType<Call> => {
    fetched ??= call({ type: "read", path });
    return fetched;
  };
  return {
    access: nothing,
    readFile: async (path) => (await read(path)).output,
    detectImageMimeType: async (path) => (await read(path)).image,
  };
}

function writing(call: Call): builtin.WriteOperations {
  return { mkdir: nothing, writeFile: async (path, content) => void (await call({ type: "write", path, content })) };
}

function listing(call: Call): builtin.LsOperations {
  let entries: string[] | undefined;
  return {
    exists: () => true,
    stat: (path) => ({ isDirectory: () => entries?.includes(`${basename(path)}/`) ?? true }),
    async readdir(path) {
      entries = names((await call({ type: "list", path })).output);
      return entries.map((name) => name.replace(/\/$/, ""));
    },
  };
}

function finding(call: Call): builtin.FindOperations {
  return {
    exists: () => true,
    async glob(pattern, path, { limit }) {
      const { output, exitCode } = await call({ type: "files", path });
      if (exitCode !== 0 && !output.includes(0)) throw new Error(`Path not found: ${path}`);
      const files = names(output).map((name) => name.replace(/^\.\//, ""));
      return [...new Set(files)].filter((name) => isMatch(name, pattern)).slice(0, limit);
    },
  };
}

/** Pi's grep always runs a local program, so it is replaced as a whole. */
function grep(place: Place, cwd: string): ReturnType<typeof builtin.createGrepToolDefinition> {
  return {
    ...builtin.createGrepToolDefinition(cwd),
    async execute(_id, { path = ".", limit = SEARCH_MATCHES, ...search }, signal) {
      const lines = Math.min(Math.max(1, Math.floor(limit * (1 + 2 * (search.context ?? 0)))), 10_000);
      const full = resolve(cwd, path.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir()));
      const found = await collect(place, { ...search, type: "search", path: full, lines: lines + 1 }, signal);
      if (found.exitCode !== 0) throw new Error(found.output.toString().trim());
      const all = found.output.toString().split("\n").filter(Boolean);
      const shown = all.slice(0, lines).map((line) => builtin.truncateLine(line.replace(/^\.\//, "")).text);
      const { content, truncated } = builtin.truncateHead(shown.join("\n"));
      const more = truncated || all.length > lines ? "\n\n[There are more matches. Narrow the search.]" : "";
      return { content: [{ type: "text", text: (content || "No matches found") + more }], details: undefined };
    },
  };
}

function tools(pi: builtin.ExtensionAPI, place: Place, cwd: string): Tool[] {
  const { shellPath: shell, shellCommandPrefix: commandPrefix, images } = pi.getSettings();
  const exec: builtin.BashOperations["exec"] = async (command, _cwd, { onData, signal, timeout, env = {} }) => {
    const outcome = await perform(place, { type: "bash", command, env, shell, timeout }, onData, signal);
    if (outcome.timedOut) throw new Error(`timeout:${timeout}`);
    return outcome;
  };
  const autoResizeImages = images?.autoResize;
  const readHere = builtin.createReadToolDefinition(cwd, { autoResizeImages }) as never as Tool;
  const readThere = perCall(place, (call) =>
    builtin.createReadToolDefinition(cwd, { autoResizeImages, operations: reading(call) }),
  );
  const isLocal = (path: string): boolean =>
    local.files.has(path) || local.folders.some((folder) => resolve(cwd, path).startsWith(folder + sep));
  return [
    builtin.createBashToolDefinition(cwd, { commandPrefix, operations: { exec } }) as never,
    {
      ...readThere,
      execute: (id, args, ...rest) =>
        (isLocal((args as { path: string }).path) ? readHere : readThere).execute(id, args, ...rest),
    },
    perCall(place, (call) => builtin.createWriteToolDefinition(cwd, { operations: writing(call) })),
    perCall(place, (call) =>
      builtin.createEditToolDefinition(cwd, { operations: { ...reading(call), ...writing(call) } }),
    ),
    perCall(place, (call) => builtin.createLsToolDefinition(cwd, { operations: listing(call) })),
    perCall(place, (call) => builtin.createFindToolDefinition(cwd, { operations: finding(call) })),
    grep(place, cwd) as never,
  ];
}

export function registerPlacedTools(pi: builtin.ExtensionAPI, place: Place, cwd: string): void {
  const active = pi.getActiveTools();
  for (const tool of tools(pi, place, cwd)) pi.registerTool(tool);
  pi.setActiveTools(active);
}

/** `current` returns the agent's place once its setup has arrived, if it has one. */
export function followPlace(pi: builtin.ExtensionAPI, current: () => Place | null | undefined): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
    const place = current();
    if (!place) return;
    options.cwd = place.cwd;
    const folders = options.skills.map((skill) => skill.baseDir);
    local.folders = place.isSandbox ? [] : folders.filter((folder) => !folder.startsWith(ctx.cwd + sep));
  });

  // Another extension may have a tool of the same name, which would work on this machine.
  pi.on("tool_call", ({ toolName }) => {
    if (!current() || ![...PLACED, "powershell"].includes(toolName)) return undefined;
    const owner = (name: string): string | undefined =>
      pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path;
    if (owner(toolName)?.startsWith(import.meta.dirname + sep)) return undefined;
    return { block: true, reason: `This ${toolName} tool would run outside the agent's sandbox or host.` };
  });

  pi.on("tool_result", ({ toolName, details }) => {
    const path = toolName === "bash" && (details as builtin.BashToolDetails | undefined)?.fullOutputPath;
    if (path) local.files.add(path);
  });

  pi.on("turn_end", async ({ toolResults }, ctx) => {
    const place = current();
    if (!place || toolResults.length === 0) return;
    await collect(place, { type: "sync" }).catch((error: Error) => ctx.ui.notify(error.message, "warning"));
  });
}
