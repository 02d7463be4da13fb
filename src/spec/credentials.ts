import type { Value } from "../inventory/types.ts";
import { isList, isMap, toBoolean } from "./kinds.ts";

const telling = "(?:token|password|passwd|secret)";
// etcd's `AUTH_TOKEN` names a kind of token.
const credentialKey = new RegExp(
  `(?<!^ETCD_AUTH_|-config-)${telling}$|(secret|access)[-_]key(_id)?$|^auth$|vpn[-_]auth$|datastore[-_]endpoint$`,
  "i",
);

/** Each captures the credential. */
const inText = [
  // A URL's password, even one that is not escaped and so gets the URL refused. A port is none.
  /:\/\/[^/\s:@]*:(?!\d+\/)(\S{1,500})@/g,
  // A token in the place of a URL's user.
  /:\/\/([^/\s:@]{8,})@/g,
  // A proxy with no scheme.
  /^[\w.%-]+:([^/\s,]+)@/g,
  // A flag, or a field of a query.
  new RegExp(`${telling}=([^\\s&"']+)`, "gi"),
  /\bsshpass +-p *["']?([^\s"']+)/g,
];

/** The passwords and tokens that people write into settings that are otherwise no secret. */
export function credentialsIn(value: Value): string[] {
  // Masking the `true` of a switch such as `--use-token` would garble every diff.
  return candidatesIn(value).filter((text) => text !== "" && toBoolean(text) === undefined);
}

function candidatesIn(value: Value): string[] {
  if (isList(value)) return value.flatMap(candidatesIn);
  if (isMap(value)) {
    return Object.entries(value).flatMap(([key, inner]) =>
      credentialKey.test(key) && typeof inner === "string" ? [inner] : candidatesIn(inner),
    );
  }
  if (typeof value !== "string") return [];
  return inText.flatMap((pattern) => [...value.matchAll(pattern)].flatMap(([, credential]) => credential ?? []));
}
