/**
 * Lists the saved agents for the model. First asks whether to load a project's agent files, if the user has not
 * decided.
 */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Catalog, ProjectCommands } from "../generated.ts";
import { once } from "../process-state.ts";
import { catalogModels, trust } from "./host.ts";
import type { Link } from "./link.ts";
import { sanitize } from "./rows.ts";

const ANSWERS = { "Not now": undefined, "Yes, for this project": true, "No, and do not ask again": false };

const COMMAND_ANSWERS = { "Not now": undefined, "Yes, run these commands": true, "No, until they change": false };

/** The same commands are asked about once per launch. Without a UI, the agents' results say that they were left out. */
async function askAboutCommands(server: Link, ctx: ExtensionContext, question: ProjectCommands): Promise<void> {
  const asked = once("commands asked about", () => new Set<string>());
  if (ctx.mode !== "tui" || asked.has(JSON.stringify(question))) return;
  asked.add(JSON.stringify(question));
  const commands = Object.entries(question.commands).map(([key, command]) => `${key}: ${command}`);
  const title = `Run this project's commands in agents' worktrees?\n${question.project}\n\n${commands.join("\n")}`;
  const answer = await ctx.ui.select(sanitize(title), Object.keys(COMMAND_ANSWERS));
  const trusted = COMMAND_ANSWERS[answer as keyof typeof COMMAND_ANSWERS];
  if (trusted === undefined) return;
  await server
    .ask("trustCommands", { question, trusted })
    .catch((error: Error) => ctx.ui.notify(sanitize(error.message), "error"));
}

/** With `mayAsk`, the user is asked about each undecided project once per launch. */
export async function readCatalog(
  pi: ExtensionAPI,
  server: Link,
  ctx: ExtensionContext,
  mayAsk: boolean,
): Promise<Catalog> {
  const catalog = await server.ask("catalog", {
    trust: trust(pi, ctx),
    tools: pi.getAllTools().map((tool) => tool.name),
  });
  catalogModels.names = catalog.modelNames;
  catalogModels.hasFallbacks = catalog.hasFallbacks;
  if (mayAsk && catalog.undecidedCommands) await askAboutCommands(server, ctx, catalog.undecidedCommands);
  const asked = once("projects asked about", () => new Set<string>());
  if (!mayAsk || !catalog.undecided || asked.has(catalog.undecided)) return catalog;
  asked.add(catalog.undecided);
  if (ctx.mode !== "tui") {
    console.error(
      `The agent files in ${sanitize(catalog.undecided)} are not loaded. Start with -a to trust the project.`,
    );
    return catalog;
  }
  const question =
    `Load this project's agent files?\n${sanitize(catalog.undecided)}\n\n` +
    "They set agents' instructions, models, tools and extensions, and replace yours of the same name.";
  const trusted = ANSWERS[(await ctx.ui.select(question, Object.keys(ANSWERS))) as keyof typeof ANSWERS];
  if (trusted === undefined) return catalog;
  const decided = await server.ask("trust", { trusted });
  catalogModels.names = decided.modelNames;
  return decided;
}

export function describeCatalog({ list, models }: Catalog): string {
  return [
    ...(list ? ["Name one in Agent's `agent` to start from it. The call's options override its own.", list] : []),
    ...(models.length > 0 ? [`Agent's \`model\` also takes: ${models.join(", ")}`] : []),
  ].join("\n");
}
