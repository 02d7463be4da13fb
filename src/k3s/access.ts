import type { Endpoint } from "../engine/channels.ts";
import { readPair } from "../engine/pair-files.ts";
import type { K3sLayout } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import type { KeyPair, Material } from "../pki/material.ts";
import { whyUnusable } from "../pki/verdict.ts";
import { embeddedPorts, pathsOf } from "./layout.ts";

export interface Credentials<Text = Material> {
  readonly authority: Text;
  readonly identity: KeyPair<Text>;
}

/** A host, and where k3s is on it. */
export interface Placed {
  readonly observed: HostState;
  readonly layout: K3sLayout;
}

/** The first of the servers' own admin pairs that works. k3s issues them, and renews them when it starts. */
export function findCredentials(
  servers: readonly Placed[],
  service: "api" | "etcd",
  now: number,
): Credentials<string> | undefined {
  for (const { observed, layout } of servers) {
    const paths = pathsOf(layout)[service];
    const [authority, signer] = [paths.authority, paths.signer].map((path) => observed.files.get(path));
    const { certificate, key } = readPair(observed, paths);
    if (!authority || !signer || !certificate || !key) continue;
    const identity = { certificate, key };
    if (!whyUnusable(identity, { label: "the CA", certificate: signer }, now)) return { authority, identity };
  }
  return undefined;
}

/** Those that the server will have once it has started. */
export function comingCredentials({ observed, layout }: Placed, service: "api" | "etcd"): Credentials {
  const { authority, certificate, key } = pathsOf(layout)[service];
  const copy = (path: string): Material => ({ make: "copy", host: observed.name, path });
  return { authority: copy(authority), identity: { certificate: copy(certificate), key: copy(key) } };
}

export function endpointOf({ observed, layout }: Placed, service: "api" | "etcd", credentials: Credentials): Endpoint {
  const port = service === "api" ? layout.httpsPort : embeddedPorts.client;
  return { host: observed.name, address: layout.address, port, ...credentials };
}
