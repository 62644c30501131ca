/**
 * Lists the saved agents for the model. First asks whether to load a project's agent files, if the user has not
 * decided.
 */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { once } from "../process-state.ts";
import { catalogModels, trust } from "./host.ts";
import type { Link } from "./link.ts";
import type { Catalog } from "./protocol.ts";
import { sanitize } from "./rows.ts";

const ANSWERS = { "Not now": undefined, "Yes, for this project": true, "No, and do not ask again": false };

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
