/** Pi saves a long output in a file on this machine. This copies it to where the agent's tools can read it. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Place } from "../generated.ts";
import { collect } from "./place.ts";

function fileIn(details: unknown): string | undefined {
  const file = (details as { fullOutputPath?: unknown } | null | undefined)?.fullOutputPath;
  return typeof file === "string" ? file : undefined;
}

/** The result of a command that has timed out has no details, so its file is known only from its updates. */
const filesOfCalls = new Map<string, string>();

export function noteOutputFile(call: string, details: unknown): void {
  const file = fileIn(details);
  if (file) filesOfCalls.set(call, file);
}

export function copyLongOutputs(pi: ExtensionAPI, current: () => Place | null | undefined): void {
  pi.on("tool_result", async ({ toolCallId, content, details, structuredContent }, ctx) => {
    const place = current();
    const file = fileIn(details) ?? filesOfCalls.get(toolCallId);
    filesOfCalls.delete(toolCallId);
    if (!place || !file || ctx.signal?.aborted) return undefined;
    const copy = await collect(place, { type: "keepOutput", path: file }, ctx.signal).then(
      ({ output }) => output.toString(),
      (error: Error) => `lost (${error.message})`,
    );
    const rename = <T>(value: T): T =>
      JSON.parse(JSON.stringify(value), (_key, part: unknown) =>
        typeof part === "string" ? part.replaceAll(file, () => copy) : part,
      );
    return { content: rename(content), structuredContent: structuredContent && rename(structuredContent) };
  });
}
