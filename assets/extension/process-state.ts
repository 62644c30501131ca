/** State that survives `/reload`, which evaluates every module again. */

const STORE = Symbol.for("pi-agents-tui");

/** Calls `make` the first time that this process asks for `key`, and returns the same value from then on. */
export function once<T>(key: string, make: () => T): T {
  const holder = globalThis as { [STORE]?: Map<string, unknown> };
  holder[STORE] ??= new Map();
  if (!holder[STORE].has(key)) holder[STORE].set(key, make());
  return holder[STORE].get(key) as T;
}
