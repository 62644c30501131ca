/** Asks the server to do one thing in the agent's sandbox or on its host. `src/place/socket.rs` answers. */

import { connect } from "node:net";
import { createInterface } from "node:readline";

export interface Place {
  socket: string;
  /** The agent's directory as its tools see it. */
  cwd: string;
  isSandbox: boolean;
}

/** `src/place/operations.rs` has the fields of each type. */
export interface Operation {
  type: "bash" | "read" | "write" | "list" | "files" | "search" | "sync";
  [field: string]: unknown;
}

export interface Outcome {
  exitCode: number | null;
  timedOut: boolean;
  image: string | null;
}

type Reply = { data: string } | { outcome: Outcome } | { error: string };

export function perform(
  place: Place,
  operation: Operation,
  onData: (data: Buffer) => void,
  signal?: AbortSignal,
): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    // Pi's bash tool knows an interrupt by this message.
    const fail = (error: Error): void => reject(signal?.aborted ? new Error("aborted") : error);
    const socket = connect({ path: place.socket, signal }).on("error", fail);
    socket.write(`${JSON.stringify(operation)}\n`);
    createInterface(socket)
      .on("error", fail)
      .on("close", () => fail(new Error("The run has ended.")))
      .on("line", (line) => {
        const reply: Reply = JSON.parse(line);
        if ("data" in reply) onData(Buffer.from(reply.data, "base64"));
        else if ("error" in reply) reject(new Error(reply.error));
        else resolve(reply.outcome);
      });
  });
}

export async function collect(
  place: Place,
  operation: Operation,
  signal?: AbortSignal,
): Promise<Outcome & { output: Buffer }> {
  const parts: Buffer[] = [];
  const outcome = await perform(place, operation, (data) => parts.push(data), signal);
  return { ...outcome, output: Buffer.concat(parts) };
}
