import { defineConfig } from "tsdown";
import { licenses } from "./scripts/licenses.ts";

// The libraries are built in. So the package installs with no registry, and a run loads a few files, not hundreds.
export default defineConfig({
  entry: { index: "src/index.ts", cli: "src/cli/main.ts" },
  platform: "node",
  target: "node20",
  fixedExtension: false,
  dts: true,
  deps: { onlyBundle: false },
  plugins: [licenses("THIRD-PARTY-LICENSES.txt")],
});
