import { lookUpChannel } from "../artifacts/k3s-channel.ts";
import type { ClusterSpec } from "../spec/cluster.ts";
import type { Seen } from "../spec/read.ts";
import type { Fleet } from "./fleet.ts";

/** Looks a channel of k3s up first, unless the hosts remember where it led. Planning needs no other download. */
export async function resolveSpec({ source, downloads, signal }: Fleet, seen: Seen): Promise<ClusterSpec> {
  const channel = source.channel(seen);
  const release = channel && (await lookUpChannel(channel.name, { ...downloads, rewrites: channel.rewrites, signal }));
  return source.resolve({ ...seen, release });
}
