/** Records the process groups that the agent starts, so that they can be ended if it dies. `platform/groups.rs` reads them. */

import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { rmSync, writeFileSync } from "node:fs";

const REFRESH_MS = 5_000;

function exists(group: number): boolean {
  try {
    return process.kill(-group, 0);
  } catch {
    return false;
  }
}

/** Keeps a group's file fresh for as long as the group has a process. */
function follow(child: ChildProcess, group: number, prefix: string): void {
  const file = `${prefix}.${group}.${Math.floor(Date.now() / 1000)}.group`;
  const refresh = (): void => {
    try {
      if (exists(group)) {
        writeFileSync(file, "");
      } else {
        clearInterval(timer);
        rmSync(file, { force: true });
      }
    } catch {
      // On a full disk the command still runs, and is found by its environment.
    }
  };
  const timer = setInterval(refresh, REFRESH_MS).unref();
  child.once("exit", refresh);
  refresh();
}

export function recordGroups(prefix: string): void {
  subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => child.pid && follow(child, child.pid, prefix));
  });
}
