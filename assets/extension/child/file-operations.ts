/** The operations behind Pi's file tools, in the agent's sandbox or on its host. They fail as Node's own do. */

import { basename, dirname, matchesGlob } from "node:path";
import type * as builtin from "@earendil-works/pi-coding-agent";
import type { Entry } from "../generated.ts";
import type { Call, Collected } from "./place.ts";

const CAUSES = {
  ENOENT: "no such file or directory",
  ENOTDIR: "not a directory",
  EACCES: "permission denied",
  EISDIR: "illegal operation on a directory",
};
const ABSENT: Partial<Record<Entry["kind"], keyof typeof CAUSES>> = {
  missing: "ENOENT",
  belowFile: "ENOTDIR",
  unreachable: "EACCES",
};

/** Pi tries other spellings of a path only after an error with the code `ENOENT`. */
function failure(code: keyof typeof CAUSES, action: string): Error {
  return Object.assign(new Error(`${code}: ${CAUSES[code]}, ${action}`), { code });
}

/** Performs the operation once for each path. */
function cached(call: Call, type: "inspect" | "read" | "list"): (path: string) => Promise<Collected> {
  const results = new Map<string, Promise<Collected>>();
  return (path) => {
    const result = results.get(path) ?? call({ type, path });
    results.set(path, result);
    return result;
  };
}

const exists = ({ entry }: Collected): boolean => entry !== null && !ABSENT[entry.kind];
const fields = (output: Buffer): string[] => output.toString().split("\0");

export function reading(call: Call, mustBeWritable = false): builtin.ReadOperations {
  const read = cached(call, "read");
  return {
    async access(path) {
      const { entry } = await read(path);
      const isAllowed = entry?.readable && (entry.writable || !mustBeWritable);
      const code = (entry && ABSENT[entry.kind]) ?? (isAllowed ? undefined : "EACCES");
      if (code) throw failure(code, `access '${path}'`);
    },
    async readFile(path) {
      const { entry, output } = await read(path);
      if (entry?.kind === "directory") throw failure("EISDIR", "read");
      if (entry?.kind !== "file") throw new Error(`${path} is not a regular file`);
      return output;
    },
    detectImageMimeType: async (path) => (await read(path)).image,
  };
}

export function writing(call: Call): builtin.WriteOperations {
  return {
    // The write makes the folders.
    mkdir: async () => {},
    writeFile: async (path, content) => void (await call({ type: "write", path, content })),
  };
}

export function listing(call: Call): builtin.LsOperations {
  const list = cached(call, "list");
  let listed: { path: string; names: Set<string> } | undefined;
  return {
    exists: async (path) => exists(await list(path)),
    async stat(path) {
      const isDirectory =
        listed?.path === dirname(path)
          ? listed.names.has(`${basename(path)}/`)
          : (await list(path)).entry?.kind === "directory";
      return { isDirectory: () => isDirectory };
    },
    async readdir(path) {
      const { entry, output } = await list(path);
      if (!entry?.readable) throw failure("EACCES", `scandir '${path}'`);
      listed = { path, names: new Set(fields(output).filter(Boolean)) };
      return [...listed.names].map((name) => name.replace(/\/$/, ""));
    },
  };
}

/** The files below a folder, with those of the repositories in it. */
async function filesIn(call: Call, path: string): Promise<string[]> {
  const lists: string[][] = [[]];
  for (const name of fields((await call({ type: "files", path })).output)) {
    if (name) lists.at(-1)?.push(name.replace(/^\.\//, ""));
    else lists.push([]);
  }
  const [all = [], deleted = [], submodules = []] = lists;
  const files = new Set(all.filter(Boolean));
  for (const name of deleted) files.delete(name);
  for (const name of [...files].filter((name) => name.endsWith("/") || submodules.includes(name))) {
    const folder = name.replace(/\/?$/, "/");
    files.delete(name);
    files.add(folder);
    for (const inner of await filesIn(call, `${path}/${folder}`)) files.add(folder + inner);
  }
  return [...files];
}

/** Each folder ends with a slash. */
function withFolders(files: string[]): string[] {
  const all = new Set<string>();
  for (const file of files) {
    for (const slash of file.matchAll(/\//g)) all.add(file.slice(0, slash.index + 1));
    all.add(file);
  }
  return [...all];
}

/** As in Pi's own tool, `*` matches hidden files too, and a pattern in lower case matches any case. */
function matcher(pattern: string, folder: string): (path: string) => boolean {
  const ignoresCase = pattern === pattern.toLowerCase();
  const plain = (text: string): string => (ignoresCase ? text.toLowerCase() : text).replace(/(^|\/)\./g, "$1\u0001");
  const glob = plain(pattern.replace(/^(\.\/)+/, ""));
  return (path) => {
    const whole = glob.startsWith("/") ? `${folder}/${path}` : path;
    return matchesGlob(plain(glob.includes("/") ? whole.replace(/\/$/, "") : basename(path)), glob);
  };
}

export function finding(call: Call): builtin.FindOperations {
  const inspect = cached(call, "inspect");
  return {
    exists: async (path) => exists(await inspect(path)),
    async glob(pattern, path, { limit }) {
      const all = withFolders(await filesIn(call, path));
      return all.filter(matcher(pattern, path)).slice(0, limit);
    },
  };
}
