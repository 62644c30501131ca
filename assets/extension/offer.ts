/** What this Pi can offer an agent that it starts: its models, its extensions and its conversation. */

import {
  DefaultPackageManager,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  getLatestCompactionEntry,
  resolveCliModel,
  type SessionEntry,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";

export interface Model {
  provider: string;
  id: string;
  contextWindow: number;
}

export interface Offer {
  model: Model | undefined;
  thinking: string;
  available: { models: Model[]; families: Record<string, string> };
  codemode: boolean;
  extensions: { path: string; source: string; fromProject: boolean }[];
}

const BUILTIN_EXTENSIONS = ["llama.cpp", "codemode", "tool-search", "mcp"];

export function hasCodemode(pi: ExtensionAPI): boolean {
  return pi.getActiveTools().includes("codemode");
}

/** What `--model sonnet` and the like would choose. */
function families({ modelRegistry: registry }: ExtensionContext): Record<string, string> {
  const modelRuntime = {
    getModels: () => registry.getAll(),
    hasConfiguredAuth: (provider: string) => registry.getProviderAuthStatus(provider).configured,
  } as unknown as Parameters<typeof resolveCliModel>[0]["modelRuntime"];
  const chosen = ["sonnet", "opus", "haiku"].flatMap((cliModel) => {
    const { model } = resolveCliModel({ cliModel, modelRuntime });
    return model ? [[cliModel, `${model.provider}/${model.id}`]] : [];
  });
  return Object.fromEntries(chosen);
}

/** What the settings have Pi load. */
export function resources(ctx: ExtensionContext): ReturnType<DefaultPackageManager["resolve"]> {
  const [cwd, agentDir] = [ctx.cwd, getAgentDir()];
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: ctx.isProjectTrusted() });
  const packages = new DefaultPackageManager({ cwd, agentDir, settingsManager, builtinExtensions: BUILTIN_EXTENSIONS });
  return packages.resolve(async () => "skip");
}

/** The extensions for a saved agent to select from. */
async function installed(ctx: ExtensionContext): Promise<Offer["extensions"]> {
  return (await resources(ctx)).extensions
    .filter(({ enabled }) => enabled)
    .map(({ path, metadata }) => ({ path, source: metadata.source, fromProject: metadata.scope === "project" }));
}

export async function offer(pi: ExtensionAPI, ctx: ExtensionContext, withExtensions: boolean): Promise<Offer> {
  const brief = ({ provider, id, contextWindow }: Model): Model => ({
    provider,
    id,
    contextWindow: Math.floor(contextWindow || 0),
  });
  return {
    model: ctx.model && brief(ctx.model),
    thinking: pi.getThinkingLevel(),
    available: { models: ctx.modelRegistry.getAvailable().map(brief), families: families(ctx) },
    codemode: hasCodemode(pi),
    extensions: withExtensions ? await installed(ctx) : [],
  };
}

export interface Branch {
  entries: SessionEntry[];
  tokens: number | undefined;
  file: string | undefined;
}

/** Leaves out what has been summarized, which can be most of a long conversation. */
export function branchOf(ctx: ExtensionContext): Branch {
  const branch = ctx.sessionManager.getBranch();
  const anchor = getLatestCompactionEntry(branch)?.firstKeptEntryId;
  const kept = branch.findIndex((entry) => entry.id === anchor);
  const tokens = Math.round(ctx.getContextUsage()?.tokens ?? 0) || undefined;
  return { entries: branch.slice(Math.max(kept, 0)), tokens, file: ctx.sessionManager.getSessionFile() };
}
