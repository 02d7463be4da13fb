import type { EtcdClusterSpec, EtcdMemberSpec, Strings } from "../cluster.ts";
import type { InheritedMember, MemberOrigin } from "../inheritance/etcd.ts";
import { etcdTuning } from "../settings/etcd.ts";
import { namesIn, settings } from "../settings/index.ts";
import type { Context } from "./context.ts";
import { retiredIn } from "./etcd-retired.ts";

/** Lays the inventory's settings over what the members of an adopted cluster keep. */
export function withInheritance(context: Context, cluster: EtcdClusterSpec): EtcdClusterSpec {
  const members = cluster.members.map((member) => {
    const inherited = context.read.source.inherited?.get(member.host)?.etcd?.members[cluster.name];
    if (!inherited) return member;
    const environment = environmentOf(context, member, inherited);
    return { ...member, environment, ...(inherited.origin && placeOf(context, member, inherited.origin)) };
  });
  return { ...cluster, members };
}

/** With stacked etcd, an API server knows only the member on its own host. */
export function refuseUnstacked({ read, layout }: Context): void {
  if (!layout.controlPlane.some((host) => read.source.inherited?.get(host)?.etcd?.members.main?.pod)) return;
  for (const host of layout.controlPlane.filter((one) => !layout.members.includes(one))) {
    const cause = "this cluster's etcd is stacked, and the control-plane host is no member";
    read.refuse([], { code: "setting-unsupported", host, cause, fix: "put it in the etcd group too" });
  }
}

function environmentOf({ read, versions }: Context, member: EtcdMemberSpec, inherited: InheritedMember): Strings {
  const { host, environment: asked } = member;
  const owned = namesIn(etcdTuning).flatMap((name) => (read.reading(name, host) ? [settings[name].sets] : []));
  const tuning = Object.entries(inherited.tuning ?? {}).filter(([variable]) => !owned.some((one) => one === variable));
  const kept = Object.entries(inherited.environment).filter(([variable]) => {
    const since = retiredIn(variable, versions.etcd);
    if (!since) return true;
    const cause = `the member ran with ${variable}, which etcd no longer reads from ${since} on`;
    read.warn(["etcd_version"], { host, cause, fix: "put what took its place, if anything, in etcd_extra_vars" });
    return false;
  });
  // Of two gates with one name, the later counts.
  const gates = [inherited.environment.ETCD_FEATURE_GATES, asked.ETCD_FEATURE_GATES].filter(Boolean).join();
  return {
    ...Object.fromEntries(kept),
    ...asked,
    ...Object.fromEntries(tuning),
    ...(gates && { ETCD_FEATURE_GATES: gates }),
  };
}

/** Its URLs may have any shape, so only a new member can be given others. */
function placeOf(
  { read }: Context,
  { host }: EtcdMemberSpec,
  { address, accessAddress, urls }: MemberOrigin,
): Pick<EtcdMemberSpec, "address" | "accessAddress"> {
  const listed = Object.values(urls).join();
  const names = (["etcd_address", "ip"] as const).filter((name) => read.reading(name, host)).slice(0, 1);
  for (const name of [...names, "etcd_access_address"] as const) {
    const asked = read.get(name, host);
    if (!asked || listed.includes(`//${asked}:`) || listed.includes("//0.0.0.0:")) continue;
    read.warn([name], {
      host,
      cause: `${name} is ${asked}, and the adopted member stays at ${address}`,
      fix: "to move it, remove it from the etcd group with --prune, and add it again",
    });
  }
  return { address, accessAddress };
}
