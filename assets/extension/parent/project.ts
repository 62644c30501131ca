/** Collects what this Pi has loaded from its trusted project, for agents that start in another directory. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, hasTrustRequiringProjectResources } from "@earendil-works/pi-coding-agent";
import type { Project } from "../generated.ts";
import { enabledExtensions, resources, settingsOf } from "../offer.ts";

/**
 * These settings hold paths relative to the project. They are left out, and their resources are passed by full path.
 */
const PATH_SETTINGS = ["packages", "extensions", "skills", "prompts", "themes", "sessionDir"];

interface McpServer {
  enabled?: boolean;
  exposure?: string;
  toolExposure?: Record<string, string>;
}

/** Patterns for the tools that an `mcp.json` disables or hides. Pi ignores a file that it cannot read. */
function hiddenTools(file: string): string[] {
  const sanitize = (name: string): string => name.replace(/[^\w*]/g, "_");
  try {
    const servers: Record<string, McpServer> = JSON.parse(readFileSync(file, "utf8")).mcpServers;
    return Object.entries(servers).flatMap(([name, { enabled, exposure, toolExposure = {} }]) => {
      const listed = Object.keys(toolExposure).filter((tool) => toolExposure[tool] === "hidden");
      const hidden = enabled === false || exposure === "hidden" ? ["*"] : listed;
      return hidden.map((tool) => `mcp__${sanitize(name)}__${sanitize(tool)}`);
    });
  } catch {
    return [];
  }
}

export async function project(ctx: ExtensionContext): Promise<Project | undefined> {
  if (!ctx.isProjectTrusted() || !hasTrustRequiringProjectResources(ctx.cwd)) return undefined;
  const loaded = await resources(ctx);
  const settings = Object.entries(settingsOf(ctx).getProjectSettings()).filter(([key]) => !PATH_SETTINGS.includes(key));
  const file = (name: string): string | undefined => [join(ctx.cwd, ".pi", name)].find(existsSync);
  return {
    extensions: enabledExtensions(loaded),
    skills: loaded.skills
      .filter(({ enabled, metadata }) => enabled && metadata.scope === "project")
      .map(({ path }) => path),
    settings: Object.fromEntries(settings),
    hiddenTools: hiddenTools(join(ctx.cwd, ".pi", "mcp.json")),
    systemPrompt: file("SYSTEM.md"),
    appendSystemPrompt: file("APPEND_SYSTEM.md"),
  };
}
