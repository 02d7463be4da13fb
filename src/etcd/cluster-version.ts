import type { Channels, Endpoint } from "../engine/channels.ts";

const timeoutMs = 3_000;

/** The release whose features the cluster uses, as this member knows it. Before 3.6 only its HTTP API tells. */
export async function askClusterVersion(channels: Channels, member: Endpoint): Promise<string | undefined> {
  return /"etcdcluster": ?"(\d+\.\d+\.\d+)"/.exec(await askVersions(channels, member))?.[1];
}

async function askVersions(channels: Channels, member: Endpoint): Promise<string> {
  const channel = channels.to(member);
  // Without TLS, etcd takes all of HTTP/2 for gRPC, and its refusal would end the other requests on the channel.
  if (member.plaintext) return channel.getPlainly("/version", timeoutMs);
  const answer = await channel.request({ ":method": "GET", ":path": "/version" }, "", timeoutMs);
  return "silence" in answer ? "" : answer.body.toString();
}
