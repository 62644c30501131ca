/** Pi's `grep` in the agent's sandbox or on its host. Pi's own always runs a program on this machine. */

import * as builtin from "@earendil-works/pi-coding-agent";
import { finding } from "./file-operations.ts";
import type { Call } from "./place.ts";

type Grep = ReturnType<typeof builtin.createGrepToolDefinition>;

const USUAL_LIMIT = 100;
/** More lines than this are past Pi's limit in bytes. */
const MAX_LINES = 20_000;
/** A line as ripgrep prints it, or as `git grep` does. Git gives a column only for a match. */
const LINE = /(?:--\n)?([^\0]+)\0(\d+)(:|\0\d+\0|-|\0)([^\n]*)\n/gy;

interface Line {
  file: string;
  number: number;
  isMatch: boolean;
  text: string;
}

function parse(output: string): Line[] {
  return [...output.matchAll(LINE)].map(([, file = "", number, mark = "", text = ""]) => ({
    file: file.replace(/^\.\//, ""),
    number: Number(number),
    isMatch: mark !== "-" && mark !== "\0",
    text: text.replace(/\r$/, ""),
  }));
}

/** Git's globs have no braces. */
function expand(glob: string): string[] {
  const [, before, choices, after] = /^(.*?)(?<!\\)\{([^{}]*)\}(.*)$/s.exec(glob) ?? [];
  if (choices === undefined) return [glob];
  return choices.split(",").flatMap((choice) => expand(before + choice + after));
}

/** The lines up to the last allowed match, and those that follow that match. */
function upTo(limit: number, context: number, lines: Line[]): Line[] {
  const last = lines.filter((line) => line.isMatch)[limit - 1];
  if (!last) return lines;
  const end = lines.indexOf(last) + 1;
  const following = lines.slice(end).filter((line) => line.file === last.file && line.number <= last.number + context);
  return [...lines.slice(0, end), ...following.map((line) => ({ ...line, isMatch: false }))];
}

function format(lines: Line[], limit: number, context: number): string {
  const shown = upTo(limit, context, lines).map((line) => ({ ...line, ...builtin.truncateLine(line.text) }));
  const texts = shown.map(({ file, number, isMatch, text }) =>
    isMatch ? `${file}:${number}: ${text}` : `${file}-${number}- ${text}`,
  );
  const { content, truncated } = builtin.truncateHead(texts.join("\n"), { maxLines: MAX_LINES });
  const notices: string[] = [];
  if (lines.filter((line) => line.isMatch).length > limit) {
    notices.push(`${limit} matches limit reached. Use limit=${limit * 2} for more, or refine pattern`);
  }
  if (truncated) notices.push(`${builtin.formatSize(builtin.DEFAULT_MAX_BYTES)} limit reached`);
  if (shown.some((line) => line.wasTruncated)) {
    notices.push("Some lines truncated to 500 chars. Use read tool to see full lines");
  }
  return notices.length > 0 ? `${content}\n\n[${notices.join(". ")}]` : content;
}

export function createGrep(cwd: string, call: Call): Grep {
  return {
    ...builtin.createGrepToolDefinition(cwd),
    async execute(id, args, signal, _onUpdate, ctx) {
      // Pi exports no function that resolves a path, and its `find` resolves one as its `grep` does.
      let path = cwd;
      const glob = (_pattern: string, resolved: string): string[] => {
        path = resolved;
        return [];
      };
      const find = builtin.createFindToolDefinition(cwd, { operations: { ...finding(call), glob } });
      await find.execute(id, { pattern: "*", path: args.path }, signal, undefined, ctx);

      const limit = Math.max(1, Math.floor(args.limit ?? USUAL_LIMIT));
      const context = Math.min(Math.max(0, Math.floor(args.context ?? 0)), MAX_LINES);
      const search = {
        pattern: args.pattern,
        globs: args.glob ? expand(args.glob.replace(/^(!?)(\.\/)+/, "$1")) : [],
        ignoreCase: args.ignoreCase ?? false,
        literal: args.literal ?? false,
        context,
        lines: Math.min((limit + 1) * (2 * context + 2), MAX_LINES),
      };
      const output = (await call({ type: "search", path, search })).output.toString();
      const end = output.lastIndexOf("\0\0");
      const lines = parse(output.slice(0, end));
      const errors = output.slice(end + 2).trim();
      if (lines.length === 0 && errors) throw new Error(errors);
      const text = lines.length > 0 ? format(lines, limit, context) : "No matches found";
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}
