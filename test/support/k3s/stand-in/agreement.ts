import { log } from "./process.ts";
import type { Settings } from "./settings.ts";

/** The settings that a server which joins embedded etcd must share with the one that it joins, by flag. */
export type Critical = Readonly<Record<string, string>>;

const switches = `disable-cloud-controller disable-helm-controller disable-network-policy secrets-encryption
  embedded-registry flannel-ipv6-masq flannel-external-ip supervisor-metrics`.split(/\s+/);

/** The address so many after the first of an IPv4 network. */
export function addressIn(network: string, offset: number): string {
  return network.replace(/(\d+)\/.*/, (_, last) => String(Number(last) + offset));
}

export function criticalSettings(settings: Settings): Critical {
  const services = settings.items("service-cidr").join() || "10.43.0.0/16";
  return {
    ...Object.fromEntries(switches.map((name) => [name, String(settings.isOn(name))])),
    "cluster-cidr": settings.items("cluster-cidr").join() || "10.42.0.0/16",
    "service-cidr": services,
    "cluster-dns": settings.items("cluster-dns").join() || addressIn(services, 10),
    "cluster-domain": settings.text("cluster-domain") || "cluster.local",
    "disable-service-lb": String(settings.items("disable").includes("servicelb")),
    "egress-selector-mode": settings.text("egress-selector-mode") || "agent",
    "flannel-backend": settings.text("flannel-backend") || "vxlan",
    "secrets-encryption-provider": settings.text("secrets-encryption-provider") || "aescbc",
  };
}

export function requireAgreement(own: Critical, theirs: Critical): void {
  const differing = Object.keys(own).filter((name) => own[name] !== theirs[name]);
  for (const name of differing) log("warning", `critical configuration mismatched: ${name}`);
  if (differing.length > 0) throw new Error("critical configuration value mismatch between servers");
}
