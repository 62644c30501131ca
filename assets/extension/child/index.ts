/** Runs inside each agent: asks the server what the agent is, and holds it to that. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { once } from "../lasting.ts";
import { preferApiKey } from "../unofficial.ts";
import { ask, type Setup } from "./protocol.ts";
import { activateTools, allows, unmatched } from "./selectors.ts";

interface State {
  setup?: Setup;
  /** Why tools are refused, once a budget has run out. */
  refusal?: string | null;
}

/** Read once and removed, so that no command of the agent's inherits them. */
function takeEnvironment(): { provider: string; key: string } | undefined {
  const apiKey = process.env.PI_AGENTS_API_KEY;
  for (const name of Object.keys(process.env)) if (name.startsWith("PI_AGENTS_")) delete process.env[name];
  return apiKey ? JSON.parse(apiKey) : undefined;
}

export default function (pi: ExtensionAPI): void {
  const state = once<State>("agent", () => ({}));
  const apiKey = once("environment", takeEnvironment);
  // In this field `$` starts a variable and a leading `!` a command.
  if (apiKey) pi.registerProvider(apiKey.provider, { apiKey: apiKey.key.replace(/[$!]/g, "$$$&") });

  const apply = async (setup: Setup, ctx: ExtensionContext): Promise<string[]> => {
    if (apiKey) await preferApiKey(ctx, apiKey.provider, apiKey.key);
    const { provider, id } = setup.model;
    const model = ctx.modelRegistry.find(provider, id);
    if (!model || !(await pi.setModel(model))) {
      throw new Error(`The model ${provider}/${id} is not available in ${ctx.cwd}, or has no credentials there.`);
    }
    pi.setThinkingLevel(setup.thinking);
    activateTools(pi, setup);
    state.setup = setup;
    const known = pi.getAllTools().map((tool) => tool.name);
    const missing = unmatched(setup.tools, known).filter((glob) => !glob.startsWith("mcp__"));
    return missing.length > 0 ? [`No tool matches ${missing.join(", ")}. There are: ${known.join(", ")}.`] : [];
  };

  // Pi reads no input until its extensions have started, so the server has to call first.
  pi.registerCommand("pi-agents-setup", {
    async handler(_args, ctx) {
      const setup = await ask(ctx, "setup", {});
      if (!setup) return;
      await apply(setup, ctx).then(
        (notes) => ask(ctx, "ready", { notes }),
        (error: Error) => ask(ctx, "unfit", { error: error.message }),
      );
    },
  });

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    if (!state.setup) return;
    activateTools(pi, state.setup);
    for (const [name, text] of Object.entries(state.setup.sections)) if (text) options.sections[name] = text;
  });

  // The active set is only what the model is shown. Scripts and MCP reach the rest.
  pi.on("tool_call", ({ toolName }) => {
    if (state.refusal) return { block: true, reason: state.refusal };
    if (!allows(state.setup?.tools ?? [], toolName)) {
      return { block: true, reason: `This agent may not use ${toolName}.` };
    }
    return undefined;
  });
}
