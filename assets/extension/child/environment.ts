/** Reads the values that the server passes in environment variables. Pi needs them before it can request its setup. */

import type { ApiKey } from "../generated.ts";
import { once } from "../process-state.ts";
import { overrideSettings } from "../unofficial.ts";
import { recordGroups } from "./groups.ts";

/** These are for the agent's commands. */
const WORKTREE_VARIABLE = /^PI_AGENTS_(REPO|WORKTREE|BRANCH|PORT|PYTHON)$/;

interface Environment {
  apiKey: ApiKey | undefined;
  /** Whether the settings of the main Pi's project have been applied in this process. */
  hasProjectSettings: () => boolean;
}

/** The variables are read once and then removed, so that the agent's commands do not inherit them. */
export function environment(): Environment {
  return once("environment", () => {
    const { PI_AGENTS_API_KEY: apiKey, PI_AGENTS_PROJECT_SETTINGS: settings, PI_AGENTS_GROUPS: groups } = process.env;
    if (groups) recordGroups(groups);
    for (const name of Object.keys(process.env)) {
      if (name.startsWith("PI_AGENTS_") && !WORKTREE_VARIABLE.test(name)) delete process.env[name];
    }
    return {
      apiKey: apiKey ? JSON.parse(apiKey) : undefined,
      hasProjectSettings: settings ? overrideSettings(JSON.parse(settings)) : () => false,
    };
  });
}
