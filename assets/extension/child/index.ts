/** Runs inside each agent: asks the server what the agent is, and holds it to that. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { once } from "../lasting.ts";
import { allows, selectTools, unmatched } from "../selectors.ts";
import { deferFailedWrites, preferApiKey } from "../unofficial.ts";
import { ANSWER_TOOL, registerAnswerTool } from "./answer.ts";
import { prepareAutocompact } from "./autocompact.ts";
import { followInstructions } from "./instructions.ts";
import { registerNestedTools } from "./nesting.ts";
import { ask, type Setup } from "./protocol.ts";
import { registerRehearsal } from "./rehearsal.ts";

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

function registerTools(pi: ExtensionAPI, setup: Setup): void {
  if (setup.outputSchema) registerAnswerTool(pi, setup.outputSchema);
  if (setup.subagents.length > 0) registerNestedTools(pi, setup.subagents);
}

function activateTools(pi: ExtensionAPI, setup: Setup): void {
  selectTools(pi, setup.tools, [...pi.getActiveTools(), ...(setup.codemode ? ["codemode"] : [])]);
}

export default function (pi: ExtensionAPI): void {
  const state = once<State>("agent", () => ({}));
  const apiKey = once("environment", takeEnvironment);
  // In this field `$` starts a variable and a leading `!` a command.
  if (apiKey) pi.registerProvider(apiKey.provider, { apiKey: apiKey.key.replace(/[$!]/g, "$$$&") });

  const autocompact = prepareAutocompact(pi);
  followInstructions(pi, () => state.setup);
  registerRehearsal(pi);

  const apply = async (setup: Setup, ctx: ExtensionContext): Promise<string[]> => {
    if (apiKey) await preferApiKey(ctx, apiKey.provider, apiKey.key);
    deferFailedWrites(ctx, (problem) => ctx.ui.notify(`${problem}. The agent goes on.`, "error"));
    const { provider, id } = setup.model;
    const model = ctx.modelRegistry.find(provider, id);
    if (!model || !(await pi.setModel(model))) {
      const cause = `The model ${provider}/${id} is not available in ${ctx.cwd}, or has no credentials there.`;
      throw new Error(`${cause} Use /login or /model in Pi.`);
    }
    pi.setThinkingLevel(setup.thinking);
    registerTools(pi, setup);
    activateTools(pi, setup);
    state.setup = setup;
    const known = pi.getAllTools().map((tool) => tool.name);
    const missing = unmatched(setup.tools, known).filter((glob) => !glob.startsWith("mcp__"));
    const notes = missing.length > 0 ? [`No tool matches ${missing.join(", ")}. There are: ${known.join(", ")}.`] : [];
    if (setup.compactsAt && !autocompact(setup.compactsAt, model.contextWindow)) {
      notes.push("This version of Pi does not allow autocompact, so the agent compacts only when its context is full.");
    }
    return notes;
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

  // A reload keeps the setup and forgets the tools.
  pi.on("session_start", () => {
    if (state.setup) registerTools(pi, state.setup);
  });

  pi.on("before_agent_start", async ({ systemPromptOptions: options }, ctx) => {
    const { setup } = state;
    if (!setup) return;
    activateTools(pi, setup);
    options.customPrompt = setup.customPrompt ?? options.customPrompt;
    options.skills = options.skills.filter((skill) => allows(setup.skills, skill.name));
    for (const [name, text] of Object.entries(setup.sections)) if (text) options.sections[name] = text;
    state.refusal = (await ask(ctx, "standing", {}))?.refusal;
  });

  pi.on("turn_end", async ({ toolResults, outcome, entries }, ctx) => {
    const worked = toolResults.some((result) => result.toolName !== ANSWER_TOOL || result.isError);
    const verdict = worked && outcome === "completed" ? await ask(ctx, "turn", {}) : null;
    state.refusal = verdict?.refusal ?? state.refusal;
    if (!verdict?.note) return undefined;
    const note = {
      type: "custom_message",
      customType: "pi-agents/budget",
      content: verdict.note,
      display: true,
    } as const;
    return { entries: [...entries, note] };
  });

  // The active set is only what the model is shown. Scripts and MCP reach the rest.
  pi.on("tool_call", ({ toolName }) => {
    if (state.refusal && toolName !== ANSWER_TOOL) return { block: true, reason: state.refusal };
    if (!allows(state.setup?.tools ?? [], toolName)) {
      return { block: true, reason: `This agent may not use ${toolName}.` };
    }
    return undefined;
  });
}
