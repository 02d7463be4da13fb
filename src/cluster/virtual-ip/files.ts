import type { ObservedHost } from "../../engine/observed-host.ts";
import type { WantedFile } from "../../engine/wanted-files.ts";
import { managedNotice, serviceFile } from "../../host/unit-file.ts";
import type { VirtualIpSpec } from "../../spec/cluster.ts";
import { sh } from "../../ssh/quote.ts";
import { interfaceFor, readyCheck, vipPaths, vipPidFile, vipUnit } from "./layout.ts";

/** The unit has no setting in it, so every change is a reload, which does not move the address. */
const unit = serviceFile(
  { Description: "The virtual IP of the Kubernetes API" },
  {
    ExecStart: `/usr/sbin/keepalived --dont-fork --vrrp --use-file ${vipPaths.config} --pid ${vipPidFile} --vrrp_pid /run/${vipUnit}-vrrp.pid`,
    ExecReload: "/bin/kill -HUP $MAINPID",
    ExecStopPost: `-/bin/bash ${vipPaths.script} release`,
    KillMode: "mixed",
    Restart: "always",
    RestartSec: "1",
  },
);

/** `peers` are the addresses of all hosts that may hold it, this one's among them. */
export function vipFiles(vip: VirtualIpSpec, host: ObservedHost, peers: readonly string[]): readonly WantedFile[] {
  const link = interfaceFor(vip, host) ?? "";
  const own = host.spec.address;
  const advertising = host.facts.addresses.find(({ address }) => address === own)?.interface ?? link;
  const file = (path: string, content: string): WantedFile => ({ path, kind: "public", content, restarts: [vipUnit] });
  return [
    file(vipPaths.script, script(vip, link, own)),
    file(
      vipPaths.config,
      config(
        vip,
        { link, advertising },
        own,
        peers.filter((peer) => peer !== own),
      ),
    ),
    file(vipPaths.unit, unit),
  ];
}

export function peersIn({ files }: ObservedHost): readonly string[] {
  return /unicast_peer \{([^}]*)\}/.exec(files.get(vipPaths.config) ?? "")?.[1]?.match(/[\d.]+/g) ?? [];
}

export function configuredAddress({ files }: ObservedHost): string | undefined {
  return /virtual_ipaddress \{\s*([\d.]+)/.exec(files.get(vipPaths.config) ?? "")?.[1];
}

function script({ address, port }: VirtualIpSpec, link: string, own: string): string {
  return `${managedNotice}${sh`case $1 in
  # 401 is the best answer to be had where anonymous requests are off.
  check) [[ $(curl --silent --insecure --noproxy '*' --max-time ${readyCheck.maxSeconds} --output /dev/null --write-out '%{http_code}' ${`https://${own}:${port}/readyz`}) == @(200|401) ]] ;;
  # A keepalived that is killed leaves the address behind.
  release) ip address delete ${`${address}/32`} dev ${link} 2>/dev/null || true ;;
esac`}\n`;
}

/**
 * All hosts have one priority, so the address never moves back. A host whose API server is not ready has a lower one, and
 * does not drop out: while etcd elects a leader, none is ready. Unicast keeps the adverts from the site's own routers.
 */
function config(
  { address }: VirtualIpSpec,
  { link, advertising }: Readonly<Record<"link" | "advertising", string>>,
  own: string,
  peers: readonly string[],
): string {
  // With no peer at all, keepalived would turn to multicast.
  const listed = peers.length > 0 ? peers : [own];
  const unicast = `  unicast_src_ip ${own}\n  unicast_peer {\n${listed.map((peer) => `    ${peer}\n`).join("")}  }\n`;
  return `${managedNotice}global_defs {
  vrrp_version 3
  script_user nobody
  enable_script_security
}

vrrp_script api_ready {
  script "/bin/bash ${vipPaths.script} check"
  interval ${readyCheck.everySeconds}
  timeout ${readyCheck.maxSeconds + 1}
  fall 2
  weight -50
  init_fail
}

vrrp_instance api {
  state BACKUP
  interface ${advertising}
  virtual_router_id ${Number(address.split(".")[3]) || 255}
  priority 100
  advert_int 1
${unicast}  virtual_ipaddress {
    ${address}/32 dev ${link}
  }
  track_script {
    api_ready
  }
}
`;
}
