/** Writes this Pi's tools and models to a file and exits, for `doctor` and `agents types` in a shell. */

import { writeFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { available } from "./models.ts";

export default function (pi: ExtensionAPI): void {
  const request: { file: string; modelNames: string[] } = JSON.parse(process.env.PI_AGENTS_INVENTORY ?? "{}");
  // This event follows every extension's `session_start`, in which they may register tools and providers.
  pi.on("resources_discover", async (_event, ctx) => {
    const tools = pi.getAllTools().map((tool) => tool.name);
    writeFileSync(request.file, JSON.stringify({ tools, available: await available(ctx, request.modelNames) }));
    process.exit(0);
  });
}
