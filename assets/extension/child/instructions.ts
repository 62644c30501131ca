/** Gives an agent the instruction files of its own directory, its parent's, and each directory that it touches. */

import { statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import {
  type ExtensionAPI,
  getAgentDir,
  loadProjectContextFiles,
  type ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import type { Scope, Setup } from "../generated.ts";
import { collect } from "./place.ts";

type File = ReturnType<typeof loadProjectContextFiles>[number];

/** Records a touched directory in the session, for when the agent is resumed in a new process. */
const TOUCHED = "pi-agents/touched";
const FILE_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];
const MAX_PATHS = 50;

const instructionFiles = (cwd: string): File[] => loadProjectContextFiles({ cwd, agentDir: getAgentDir() });

/**
 * Pi reads instruction files outside the sandbox, and the agent could make one a link to a hidden file. So this keeps
 * only the files that the agent can read itself.
 */
async function readable(files: File[], setup: Setup | undefined): Promise<File[]> {
  const place = setup?.place;
  if (!place?.isSandbox) return files;
  const kept: File[] = [];
  for (const file of files) {
    const read = await collect(place, { type: "read", path: file.path }).catch(() => undefined);
    if (read?.output.toString().includes(file.content)) kept.push(file);
  }
  return kept;
}

function directoryOf(path: string, cwd: string): string {
  const full = resolve(
    cwd,
    path.replace(/^(~|\$HOME)(?=\/|$)/, () => homedir()),
  );
  try {
    return statSync(full).isDirectory() ? full : dirname(full);
  } catch {
    return dirname(full);
  }
}

/** Returns the targets of `cd`, `pushd` and `git -C`, and the directory of every absolute path in the command. */
function directoriesIn(command: string, start: string): string[] {
  const words = [...command.matchAll(/"([^"]*)"|'([^']*)'|((?:\\.|[^\s;&|<>()"'=])+)/g)]
    .map((match) => match[1] ?? match[2] ?? (match[3] ?? "").replace(/\\(.)/g, "$1"))
    .filter((word) => !["--", "-P", "-L"].includes(word));
  const found: string[] = [];
  let cwd = start;
  for (const [at, word] of words.entries()) {
    const enters = ["cd", "pushd"].includes(words[at - 1] ?? "");
    const named = enters || (words[at - 1] === "-C" && words[at - 2] === "git") || /^(\/|~\/|\$HOME\/)/.test(word);
    if (!named || found.length >= MAX_PATHS) continue;
    const directory = directoryOf(word, cwd);
    found.push(directory);
    if (enters) cwd = directory;
  }
  return found;
}

function touchedBy({ toolName, input }: ToolResultEvent, cwd: string): string[] {
  if (toolName === "bash") return [...new Set(directoriesIn(String(input.command ?? ""), cwd))];
  return FILE_TOOLS.includes(toolName) && typeof input.path === "string" ? [directoryOf(input.path, cwd)] : [];
}

/**
 * Maps a path in the main checkout to the same path in the worktree. The original path would lead the agent to work in
 * the main checkout.
 */
function mapToWorktree(file: File, worktree: Setup["worktree"]): File {
  const inside = worktree ? relative(worktree.repo, file.path) : "..";
  const isInside = worktree && !inside.startsWith("..") && !isAbsolute(inside) && !file.path.startsWith(worktree.path);
  return isInside ? { ...file, path: join(worktree.path, inside) } : file;
}

export function followInstructions(pi: ExtensionAPI, setup: () => Setup | undefined): void {
  const inPrompt = new Set<string>();
  /** Files that were sent in tool results. A compaction may remove them from the context. */
  const inContext = new Set<string>();
  const forScript: File[] = [];

  pi.on("before_agent_start", async ({ systemPromptOptions: options }, ctx) => {
    const { contextFiles: scopes, parentCwd, worktree } = setup() ?? {};
    if (!scopes || !parentCwd) return;
    const own = options.contextFiles;
    const parents = scopes.length > 0 ? instructionFiles(parentCwd) : [];
    const shared = own.filter((file) => parents.some((other) => other.path === file.path));
    const inherited = parents.map((file) => mapToWorktree(file, worktree ?? null));
    const touched = ctx.sessionManager
      .getBranch()
      .flatMap((entry) =>
        entry.type === "custom" && entry.customType === TOUCHED ? instructionFiles(String(entry.data)) : [],
      );
    const isOwn = (file: File): boolean => own.some((other) => other.path === file.path);
    const scopeOf = ({ path }: File): Scope =>
      dirname(path) === resolve(getAgentDir()) ? "global" : dirname(path) === ctx.cwd ? "cwd" : "project";
    const mayBeChosen = (file: File): boolean => file.path.startsWith(ctx.cwd + sep);
    const checked = await readable([...own, ...parents].filter(mayBeChosen), setup());
    const isSafe = (file: File): boolean => !mayBeChosen(file) || checked.includes(file);
    const ordered = [
      ...shared.filter(isSafe),
      ...inherited.filter((file, at) => !isOwn(file) && isSafe(parents[at] ?? file)),
      ...own.filter(isSafe),
      ...(await readable(touched, setup())),
    ];
    const unique = ordered.filter((file, at) => ordered.findIndex((other) => other.path === file.path) === at);
    options.contextFiles = unique.filter((file) => scopes.includes(scopeOf(file)));
    // Excluded files are recorded too, so that they are not added to a tool result later.
    for (const file of unique) inPrompt.add(file.path);
  });

  pi.on("session_compact", () => inContext.clear());

  pi.on("tool_result", async (event, ctx) => {
    if (!setup()?.contextFiles.includes("project")) return undefined;
    for (const directory of touchedBy(event, ctx.cwd)) {
      const isUnseen = (file: File): boolean => !inPrompt.has(file.path) && !inContext.has(file.path);
      const found = instructionFiles(directory).filter(isUnseen);
      // Another call of this turn may send a file while this one waits.
      const unseen = (await readable(found, setup())).filter(isUnseen);
      for (const file of unseen) inContext.add(file.path);
      if (unseen.length > 0) pi.appendEntry(TOUCHED, directory);
      forScript.push(...unseen);
    }
    // The model never sees the result of a call made by a script, so the files wait for the script's own result.
    if (event.parentToolCallId || forScript.length === 0) return undefined;
    const added = forScript.splice(0).map(({ path, content }) => ({
      type: "text" as const,
      text: `\n\nInstructions for work in ${dirname(path)}, from ${path}:\n\n${content}`,
    }));
    return { content: [...event.content, ...added], structuredContent: event.structuredContent };
  });
}
