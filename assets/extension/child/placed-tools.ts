/** Replaces Pi's built-in tools with the same tools, working in the agent's sandbox or on its host. */

import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, sep } from "node:path";
import * as builtin from "@earendil-works/pi-coding-agent";
import type { Place } from "../generated.ts";
import { allows } from "../selectors.ts";
import { finding, listing, reading, writing } from "./file-operations.ts";
import { copyLongOutputs, noteOutputFile } from "./long-outputs.ts";
import { type Call, collect, perform } from "./place.ts";
import { createGrep } from "./search.ts";

type Tool = builtin.ToolDefinition;

const PLACED = ["bash", "powershell", "read", "write", "edit", "ls", "find", "grep"];
/** These only find and call other tools. */
const HARMLESS = ["codemode", "tool_search"];

/** The folders of a host agent's skills, which are only on this machine. */
let skillFolders: string[] = [];

function isBelow(folder: string, path: string): boolean {
  return [folder, path].every(existsSync) && realpathSync(path).startsWith(realpathSync(folder) + sep);
}

/** Pi would take `~` for the home folder here, and would look here for the folders of an absolute path. */
function forHost(place: Place, args: unknown): unknown {
  const { path } = args as { path?: string };
  if (!path || !place.home) return args;
  const there = path.replace(/^~(?=\/|$)/, () => place.home ?? "");
  return { ...(args as object), path: there.startsWith(`${place.cwd}/`) ? `.${there.slice(place.cwd.length)}` : there };
}

/** Each call gets a tool of its own, so that its operations share the call's signal and what they have fetched. */
function perCall<T extends { execute: (...args: never[]) => unknown }>(place: Place, create: (call: Call) => T): Tool {
  const make = (signal?: AbortSignal): Tool => create((operation) => collect(place, operation, signal)) as never;
  return {
    ...make(),
    execute: (id, args, signal, ...rest) => make(signal).execute(id, forHost(place, args) as never, signal, ...rest),
  };
}

function createBash(pi: builtin.ExtensionAPI, place: Place, cwd: string): Tool {
  const { shellPath: shell, shellCommandPrefix: commandPrefix } = pi.getSettings();
  const exec: builtin.BashOperations["exec"] = async (command, _cwd, { onData, signal, timeout, env = {} }) => {
    // Unset variables are left out when the operation becomes JSON.
    const outcome = await perform(
      place,
      { type: "bash", command, env: env as Record<string, string>, shell, timeout },
      onData,
      signal,
    );
    if (outcome.timedOut) throw new Error(`timeout:${timeout}`);
    return outcome;
  };
  const bash = builtin.createBashToolDefinition(cwd, { commandPrefix, operations: { exec } }) as never as Tool;
  return {
    ...bash,
    execute(id, args, signal, onUpdate, ctx) {
      const update: typeof onUpdate = (partial) => {
        noteOutputFile(id, partial.details);
        onUpdate?.(partial);
      };
      return bash.execute(id, args, signal, update, ctx);
    },
  };
}

function createRead(pi: builtin.ExtensionAPI, place: Place, cwd: string): Tool {
  const autoResizeImages = pi.getSettings().images?.autoResize;
  const here = builtin.createReadToolDefinition(cwd, { autoResizeImages }) as never as Tool;
  const there = perCall(place, (call) =>
    builtin.createReadToolDefinition(cwd, { autoResizeImages, operations: reading(call) }),
  );
  const isOfSkill = (path: string): boolean => isAbsolute(path) && skillFolders.some((folder) => isBelow(folder, path));
  return {
    ...there,
    execute: (id, args, ...rest) =>
      (isOfSkill((args as { path: string }).path) ? here : there).execute(id, args, ...rest),
  };
}

export function registerPlacedTools(pi: builtin.ExtensionAPI, place: Place, cwd: string): void {
  const tools = [
    createBash(pi, place, cwd),
    createRead(pi, place, cwd),
    perCall(place, (call) => builtin.createWriteToolDefinition(cwd, { operations: writing(call) })),
    perCall(place, (call) =>
      builtin.createEditToolDefinition(cwd, { operations: { ...reading(call, true), ...writing(call) } }),
    ),
    perCall(place, (call) => builtin.createLsToolDefinition(cwd, { operations: listing(call) })),
    perCall(place, (call) => builtin.createFindToolDefinition(cwd, { operations: finding(call) })),
    perCall(place, (call) => createGrep(cwd, call)),
  ];
  const active = pi.getActiveTools();
  // The place does one thing at a time. Calls that run side by side would reach it in any order.
  for (const tool of tools) pi.registerTool({ ...tool, executionMode: "sequential" });
  pi.setActiveTools(active);
}

/** Why this tool may not be called, if it would work on this machine. */
function refusal(pi: builtin.ExtensionAPI, place: Place, name: string): string | undefined {
  const source = pi.getAllTools().find((tool) => tool.name === name)?.sourceInfo.path;
  if (source && isAbsolute(source) && isBelow(import.meta.dirname, source)) return undefined;
  if (PLACED.includes(name)) return `This ${name} tool would run outside the agent's sandbox or host.`;
  const allowed = [...HARMLESS, ...place.outsideTools].map((glob) => ({ glob, allow: true }));
  if (allows([{ glob: "*", allow: false }, ...allowed], name)) return undefined;
  return `${name} would run outside the sandbox. Only the user can allow it, with \`sandboxOutsideTools\` in their config.`;
}

/** `current` returns the agent's place once its setup has arrived, if it has one. */
export function followPlace(pi: builtin.ExtensionAPI, current: () => Place | null | undefined): void {
  pi.on("before_agent_start", ({ systemPromptOptions: options }, ctx) => {
    const place = current();
    if (!place) return;
    options.cwd = place.cwd;
    const folders = options.skills.map((skill) => skill.baseDir);
    skillFolders = place.isSandbox ? [] : folders.filter((folder) => !isBelow(ctx.cwd, folder));
    const offered = pi.getActiveTools().filter((name) => PLACED.includes(name) || !refusal(pi, place, name));
    if (offered.length < pi.getActiveTools().length) pi.setActiveTools(offered);
  });

  pi.on("tool_call", ({ toolName }) => {
    const place = current();
    const reason = place && refusal(pi, place, toolName);
    return reason ? { block: true, reason } : undefined;
  });

  copyLongOutputs(pi, current);

  pi.on("turn_end", async ({ toolResults }, ctx) => {
    const place = current();
    if (!place || toolResults.length === 0) return;
    await collect(place, { type: "sync" }).catch((error: Error) => ctx.ui.notify(error.message, "warning"));
  });
}
