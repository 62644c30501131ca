/** What this Pi has loaded from its trusted project, for agents that start in another directory. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, hasTrustRequiringProjectResources } from "@earendil-works/pi-coding-agent";
import { enabledExtensions, resources, settingsOf } from "../offer.ts";
import type { Project } from "./protocol.ts";

/** These hold paths that are relative to the project. What they load is passed on by its full path. */
const PATH_SETTINGS = ["packages", "extensions", "skills", "prompts", "themes", "sessionDir"];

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
    systemPrompt: file("SYSTEM.md"),
    appendSystemPrompt: file("APPEND_SYSTEM.md"),
  };
}
