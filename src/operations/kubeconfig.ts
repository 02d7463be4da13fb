import {
  adminAccess,
  apiEndpoints,
  noCredentials,
  type RecordedHost,
  readRecordedCluster,
} from "../cluster/recorded.ts";
import type { Channels, Endpoint } from "../engine/channels.ts";
import { KubekeelError, refuseIfAny } from "../errors.ts";
import { leadsToCluster } from "../k3s/observe.ts";
import { probeApiServer } from "../kubernetes/client.ts";
import { renderKubeconfig } from "../kubernetes/kubeconfig.ts";
import { tally } from "../pki/election.ts";
import type { ClusterOptions } from "./options.ts";
import { withFleet } from "./session.ts";

/** An administrator's kubeconfig, as YAML. */
export function kubeconfig(options: ClusterOptions): Promise<string> {
  return withFleet(options, async (fleet) => {
    const { name, distribution } = fleet.source;
    if (distribution === "etcd") {
      throw new KubekeelError({
        code: "usage",
        cause: "this inventory has no Kubernetes hosts",
        fix: "reach etcd with a `node-HOST` certificate",
      });
    }
    const { hosts, problems } = await readRecordedCluster(fleet);
    if (hosts.length === 0) refuseIfAny(problems);
    const access = adminAccess(hosts, Date.now());
    if (!access) throw new KubekeelError(noCredentials("Kubernetes"), ...problems);
    for (const problem of problems) fleet.emit({ type: "warning", problem });

    const server = await chooseServer(hosts, apiEndpoints(hosts, access), fleet.channels);
    const names = { cluster: name, user: `admin@${name}`, context: name };
    return fleet.keyring.text(
      renderKubeconfig({
        ...names,
        server: `https://${server}`,
        authority: access.authority,
        credentials: access.identity,
      }),
    );
  });
}

/** The outside balancer or the virtual IP if there is one, or k3s's fixed address if it is up, else an API server that is ready. */
async function chooseServer(
  hosts: readonly RecordedHost[],
  servers: readonly Endpoint[],
  channels: Channels,
): Promise<string> {
  const fixed = hosts.flatMap(({ name: host, record: { layout } }) => {
    const value =
      layout.node?.outsideBalancer ?? (layout.virtualIp && `${layout.virtualIp.address}:${layout.virtualIp.port}`);
    return value ? [{ host, value }] : [];
  });
  const [balancer] = tally(fixed);
  if (balancer) return balancer.value;
  const health = await Promise.all(servers.map((server) => probeApiServer(channels, server)));
  const server = servers.find((_, index) => !health[index]?.fault) ?? servers[0];
  const { node, k3s } = hosts.find(({ name }) => name === server?.host)?.record.layout ?? {};
  const isUp = server && k3s?.registration && (await leadsToCluster(k3s.registration, server, channels));
  const { address, port } = (isUp && k3s.registration) || { address: (node ?? k3s)?.accessAddress, port: server?.port };
  return `${address}:${port}`;
}
