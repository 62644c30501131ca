/** Describes this Pi to the server: how it was started, what guards it, and what it is at a call. */

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import {
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  hasTrustRequiringProjectResources,
  ProjectTrustStore,
  parseArgs,
} from "@earendil-works/pi-coding-agent";
import { once } from "../lasting.ts";
import { branchOf, offer } from "../offer.ts";
import { project } from "./project.ts";
import type { CallContext, Host } from "./protocol.ts";

const args = (): ReturnType<typeof parseArgs> => once("args", () => parseArgs(process.argv.slice(2)));

/** The model names that saved agents, aliases and profiles use, as the server last listed them. */
export const catalogModels = once("catalog models", () => ({ names: [] as string[] }));

/** An agent may start in another directory. Sources such as `npm:…` and `~/…` need no help. */
function anchored(source: string): string {
  return /^(~|[a-z]+:)/.test(source) ? source : resolve(source);
}

/** A flag for each value, and each switch that is on. */
function spell(flags: Record<string, string[] | string | boolean | undefined>): string[] {
  return Object.entries(flags).flatMap(([flag, given]) =>
    given === true ? [flag] : [given || []].flat().flatMap((value) => [flag, value]),
  );
}

function inheritedFlags(): string[] {
  const { skills, unknownFlags, ...given } = args();
  return [
    ...spell({
      "--skill": skills?.map(anchored),
      "--no-extensions": given.noExtensions,
      "--no-mcp": given.noMcp,
      "--no-skills": given.noSkills,
      "--no-context-files": given.noContextFiles,
      "--offline": given.offline,
    }),
    ...[...unknownFlags]
      .filter(([name]) => name !== "agent-dir")
      .map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`)),
  ];
}

function extensions(): string[] {
  return (args().extensions ?? []).filter((source) => !source.endsWith("/parent/pi-agents-tui.ts")).map(anchored);
}

function restartFlags(ctx: ExtensionContext): string[] {
  const given = args();
  return [
    ...inheritedFlags(),
    ...spell({
      "--extension": extensions(),
      "--tools": given.tools && [given.tools.join(",")],
      "--exclude-tools": given.excludeTools?.join(","),
      "--no-tools": given.noTools,
      "--no-builtin-tools": given.noBuiltinTools,
      "--prompt-template": given.promptTemplates,
      "--no-prompt-templates": given.noPromptTemplates,
      "--theme": given.themes,
      "--no-themes": given.noThemes,
      "--system-prompt": given.systemPrompt,
      "--append-system-prompt": given.appendSystemPrompt,
      "--approve": given.projectTrustOverride,
      "--no-approve": given.projectTrustOverride === false,
      "--models": given.models?.join(","),
      "--agent-dir": process.env.PI_CODING_AGENT_DIR,
      "--session-dir": given.sessionDir,
      "--tui-mode": given.tuiMode,
      "--use-theme": given.useTheme,
      "--model": given.apiKey && ctx.model && `${ctx.model.provider}/${ctx.model.id}`,
      "--api-key": given.apiKey,
    }),
  ];
}

export async function host(pi: ExtensionAPI, ctx: ExtensionContext): Promise<Host> {
  // In a standalone build the script's path is inside the executable.
  const script = process.argv.slice(1, 2).filter((path) => !path.includes("$bunfs") && existsSync(path));
  const key = args().apiKey;
  // Pi gives the key to the provider that it starts with.
  const provider = once("key provider", () => ctx.model?.provider);
  hadToAsk(ctx.cwd);
  return {
    command: [process.execPath, ...script],
    inheritedFlags: once("inherited flags", inheritedFlags),
    extensions: once("extensions", extensions),
    restart: once("restart", () => restartFlags(ctx)),
    excludedTools: args().excludeTools ?? [],
    agentDir: process.env.PI_CODING_AGENT_DIR ? resolve(getAgentDir()) : undefined,
    apiKey: key && provider ? { provider, key } : undefined,
    cwd: ctx.cwd,
    project: trust(pi, ctx) ? await project(ctx) : undefined,
  };
}

/** Fixed when the directory is first opened: files that a checkout brings later were never approved. */
function hadToAsk(cwd: string): boolean {
  return once(`asked about ${cwd}`, () => hasTrustRequiringProjectResources(cwd));
}

/** The user's explicit decision. `isProjectTrusted()` is also true when there was nothing to decide. */
export function trust(pi: ExtensionAPI, ctx: ExtensionContext): boolean | undefined {
  const flag = args().projectTrustOverride;
  if (flag !== undefined) return flag;
  if (hadToAsk(ctx.cwd)) return ctx.isProjectTrusted();
  const saved = new ProjectTrustStore(getAgentDir()).get(ctx.cwd);
  // With project settings present, "always" could be the project's own word.
  const always = pi.getSettings().defaultProjectTrust === "always" && !hasTrustRequiringProjectResources(ctx.cwd);
  return saved ?? (always || undefined);
}

/** A saved agent may fork or select extensions, and only the server knows whether this one does. */
export async function callContext(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  args: unknown,
  scripted: boolean,
): Promise<CallContext> {
  const { agent, context, model } = args as { agent?: unknown; context?: unknown; model?: unknown };
  const names = [...(agent || model ? catalogModels.names : []), ...(typeof model === "string" ? [model] : [])];
  const mayFork = context === "fork" || (agent && context !== "fresh");
  return {
    ...(await offer(pi, ctx, names, Boolean(agent))),
    trust: trust(pi, ctx),
    scripted,
    branch: mayFork ? branchOf(ctx) : undefined,
  };
}
