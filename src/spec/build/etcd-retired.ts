import { isAtLeast } from "../../artifacts/versions.ts";

/** etcd passes over a variable that it does not know, so the setting would be lost without a word. */
const retiredVariables = [
  { in: "3.5", names: /^ETCD_(DEBUG|LOG_OUTPUT|LOG_PACKAGE_LEVELS)$/ },
  { in: "3.6", names: /^ETCD_(EXPERIMENTAL_)?ENABLE_V2(V3)?$/ },
  { in: "3.7", names: /^ETCD_EXPERIMENTAL_/ },
];

/** The release that stopped reading the variable, if `version` is that or later. */
export function retiredIn(variable: string, version: string): string | undefined {
  return retiredVariables.find((row) => row.names.test(variable) && isAtLeast(version, row.in))?.in;
}
