import type { Channels, Endpoint } from "../engine/channels.ts";

/** The release whose features the cluster uses, as this member knows it. Before 3.6 only its HTTP API tells. */
export async function askClusterVersion(channels: Channels, member: Endpoint): Promise<string | undefined> {
  const answer = await channels.to(member).request({ ":method": "GET", ":path": "/version" }, "", 3_000);
  return "silence" in answer ? undefined : /"etcdcluster": ?"(\d+\.\d+\.\d+)"/.exec(answer.body.toString())?.[1];
}
