/** Asks the server to do one thing in the agent's sandbox or on its host. `src/place/socket.rs` answers. */

import { connect } from "node:net";
import { createInterface } from "node:readline";
import type { Operation, OperationReply, Place, ToolResult } from "../generated.ts";

export function perform(
  place: Place,
  operation: Operation,
  onData: (data: Buffer) => void,
  signal?: AbortSignal,
): Promise<ToolResult> {
  return new Promise((resolve, reject) => {
    // Pi's bash tool knows an interrupt by this message.
    const fail = (error: Error): void => reject(signal?.aborted ? new Error("aborted") : error);
    const socket = connect({ path: place.socket, signal }).on("error", fail);
    socket.write(`${JSON.stringify(operation)}\n`);
    createInterface(socket)
      .on("error", fail)
      .on("close", () => fail(new Error("The run has ended.")))
      .on("line", (line) => {
        const reply: OperationReply = JSON.parse(line);
        if ("data" in reply) onData(Buffer.from(reply.data, "base64"));
        else if ("error" in reply) reject(new Error(reply.error));
        else resolve(reply.outcome);
      });
  });
}

export type Collected = ToolResult & { output: Buffer };
/** Performs an operation for one tool call. */
export type Call = (operation: Operation) => Promise<Collected>;

export async function collect(place: Place, operation: Operation, signal?: AbortSignal): Promise<Collected> {
  const parts: Buffer[] = [];
  const outcome = await perform(place, operation, (data) => parts.push(data), signal);
  return { ...outcome, output: Buffer.concat(parts) };
}
