/** Sends a prompt that starts with `@name` to that agent, and adds agents to Pi's `@` completion. */

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem, AutocompleteProvider } from "@earendil-works/pi-tui";
import { readCatalog } from "./catalog.ts";
import type { Link } from "./link.ts";
import { sanitize } from "./rows.ts";

/** A name with spaces is quoted, as Pi quotes a path. A colon or a comma may follow the name. */
const MENTION = /^@(?:"([^"]+)"|(\S+?))[:,]?\s+(\S.*)$/s;
const NAME_SO_FAR = /^@([^\s"]*)$/;
const MAX_ROWS = 5;

/** A path wins over an agent of the same name. */
function isPath(name: string, ctx: ExtensionContext): boolean {
  return existsSync(resolve(ctx.cwd, name));
}

async function rowsFor(typed: string, server: Link, ctx: ExtensionContext): Promise<AutocompleteItem[]> {
  return (await server.ask("addressees", {}))
    .filter(({ name, isDismissed }) => !isDismissed && name.toLowerCase().startsWith(typed) && !isPath(name, ctx))
    .slice(0, MAX_ROWS)
    .map(({ name, description }) => ({
      value: sanitize(/\s/.test(name) ? `@"${name}"` : `@${name}`),
      label: sanitize(`@${name}`),
      description: sanitize(description).replace(/\s+/g, " "),
    }));
}

function withAgents(files: AutocompleteProvider, server: Link, ctx: ExtensionContext): AutocompleteProvider {
  return {
    triggerCharacters: files.triggerCharacters ?? [],
    applyCompletion: (...args) => files.applyCompletion(...args),
    shouldTriggerFileCompletion: (...args) => files.shouldTriggerFileCompletion?.(...args) ?? true,
    async getSuggestions(lines, line, column, options) {
      const match = line === 0 ? NAME_SO_FAR.exec(lines[0]?.slice(0, column) ?? "") : null;
      const typed = match?.[1]?.toLowerCase() ?? "";
      const [usual, agents] = await Promise.all([
        files.getSuggestions(lines, line, column, options),
        // Pi's own completion goes on without the server.
        match ? rowsFor(typed, server, ctx).catch(() => []) : [],
      ]);
      if (!match || agents.length === 0) return usual;
      // A file that Pi would have completed from its first letters stays first.
      const items = usual?.items ?? [];
      const first = items.filter(({ label }) => typed && label.toLowerCase().startsWith(typed)).slice(0, 1);
      return { prefix: match[0], items: [...first, ...agents, ...items.filter((item) => !first.includes(item))] };
    },
  };
}

export function registerMentions(pi: ExtensionAPI, server: Link): void {
  pi.on("session_start", (_event, ctx) => {
    if (ctx.mode === "tui") ctx.ui.addAutocompleteProvider((files) => withAgents(files, server, ctx));
  });

  pi.on("input", async (event, ctx) => {
    const isTyped = ctx.mode === "tui" && event.source === "interactive" && !event.images?.length;
    const [, quoted, bare, text] = (isTyped && MENTION.exec(event.text.trim())) || [];
    const typed = quoted ?? bare;
    if (!typed || !text || isPath(typed, ctx)) return undefined;
    try {
      const to = (await server.ask("addressees", {})).find(({ name }) => name.toLowerCase() === typed.toLowerCase());
      if (!to) return undefined;
      if (to.isSaved) await readCatalog(pi, server, ctx, true);
      const isFollowUp = event.streamingBehavior === "followUp";
      const reply = await server.ask("mention", { name: to.name, text, isFollowUp });
      ctx.ui.notify(sanitize(reply));
    } catch (error) {
      ctx.ui.notify(sanitize((error as Error).message), "error");
      ctx.ui.setEditorText([event.text, ctx.ui.getEditorText()].filter(Boolean).join("\n"));
    }
    return { action: "handled" };
  });
}
