/** Applies the server's rules to the names that only this process knows. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Rule, Setup } from "./protocol.ts";

function matches(rule: Rule, name: string): boolean {
  const pattern = rule.glob.replace(/[^\w*?]/g, "\\$&").replaceAll("?", ".");
  return new RegExp(`^${pattern.replace(/\*+/g, ".*")}$`, "i").test(name);
}

export function allows(rules: Rule[], name: string): boolean {
  return rules.findLast((rule) => matches(rule, name))?.allow ?? true;
}

/** The globs that ask for something by name and find nothing. */
export function unmatched(rules: Rule[], names: string[]): string[] {
  const wanted = rules.filter((rule) => rule.allow && rule.glob !== "*");
  return wanted.filter((rule) => !names.some((name) => matches(rule, name))).map((rule) => rule.glob);
}

/** The usual tools that are allowed, and those that are off by default but asked for by name. */
export function activateTools(pi: ExtensionAPI, { tools: rules, codemode }: Setup): void {
  const active = pi.getActiveTools();
  const named = (name: string): boolean => rules.some((rule) => rule.allow && rule.glob !== "*" && matches(rule, name));
  const dormant = pi.getAllTools().filter((tool) => named(tool.name) || (codemode && tool.name === "codemode"));
  const wanted = [...new Set([...active, ...dormant.map((tool) => tool.name)])].filter((name) => allows(rules, name));
  if (wanted.join() !== active.join()) pi.setActiveTools(wanted);
}
