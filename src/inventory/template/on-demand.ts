import { createRequire } from "node:module";

interface Libraries {
  "ipaddr.js": typeof import("ipaddr.js");
  "node:crypto": typeof import("node:crypto");
}

const require = createRequire(import.meta.url);

/** Loads what few templates need on first use. Rendering is synchronous, so `import()` will not do. */
export function onDemand<Name extends keyof Libraries>(name: Name): () => Libraries[Name] {
  let library: Libraries[Name] | undefined;
  return () => {
    const loaded: Libraries[Name] = library ?? require(name);
    library = loaded;
    return loaded;
  };
}
