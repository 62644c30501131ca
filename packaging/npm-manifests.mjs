/** Writes the `package.json` of the main npm package and of one platform's, for `scripts/release`. */

import { writeFileSync } from "node:fs";

const NAME = "pi-agents-tui";
const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

const [stage, platform = "", version, description] = process.argv.slice(2);
const [os, cpu] = platform.split("-");

/** @type {(folder: string, fields: object) => void} */
const write = (folder, fields) =>
  writeFileSync(`${stage}/${folder}/package.json`, JSON.stringify({ ...fields, version, license: "MIT" }, null, 2));

write("main", {
  name: NAME,
  description,
  keywords: ["pi", "agents", "terminal", "multiplexer"],
  bin: { [NAME]: `bin/${NAME}` },
  optionalDependencies: Object.fromEntries(PLATFORMS.map((platform) => [`${NAME}-${platform}`, version])),
});
write("platform", {
  name: `${NAME}-${platform}`,
  description: `The binary of ${NAME} for ${platform}`,
  os: [os],
  cpu: [cpu],
  libc: os === "linux" ? ["glibc"] : undefined,
  preferUnplugged: true,
});
