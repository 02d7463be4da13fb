import { isOwed } from "../engine/observed-host.ts";
import { presentVersion, shelfOf } from "../host/programs.ts";
import { type MemberLayout, marks } from "../host/record.ts";
import type { HostState } from "../host/state.ts";
import { managedNotice, unitPath } from "../host/unit-file.ts";
import type { EtcdRuntime, Strings } from "../spec/cluster.ts";
import { parseLauncher } from "./container.ts";
import { launcherPath } from "./layout.ts";
import { asStored } from "./store.ts";

/** How a member is started: all that a rollback puts back. */
export interface Setup {
  readonly version?: string;
  readonly runtime: EtcdRuntime | "host";
  /** Another tool wrote these files. One that is empty was not there. */
  readonly isForeign?: boolean;
  readonly dataDir: string;
  /** By path, in the order in which they are safe to write. */
  readonly files: Strings;
}

/** Where a member finds a version that its host is being upgraded to. */
export function stagedFolder(binDir: string, version: string): string {
  return `${shelfOf({ folder: binDir, name: "etcd" })}/${version}`;
}

/** Such a unit reads none of kubekeel's flags for a first start. */
export function hasForeignUnit(host: HostState, { unit, inherited }: MemberLayout): boolean {
  return (
    inherited?.origin !== undefined && !inherited.pod && !host.files.get(unitPath(unit))?.startsWith(managedNotice)
  );
}

/** What the member would start with now. */
export function foundSetup(host: HostState, member: MemberLayout): Setup {
  const unit = host.files.get(unitPath(member.unit));
  // A masked or lost unit says nothing, so a launcher that is there counts.
  const isForeign = hasForeignUnit(host, member);
  const launches = !isForeign && (!unit || unit.includes(launcherPath(member)));
  const launch = launches ? parseLauncher(host.files.get(launcherPath(member))) : undefined;
  const staged = /^ExecStart=.*\.versions\/([^/]+)\/etcd$/m.exec(unit ?? "")?.[1];
  const paths = [member.environmentFile, ...(launch ? [launcherPath(member)] : []), unitPath(member.unit)];
  return {
    version: launch?.version ?? staged ?? presentVersion(host, "etcd"),
    runtime: (isForeign ? member.inherited?.origin?.runtime : launch?.runtime) ?? "host",
    ...(isForeign && { isForeign }),
    dataDir: asStored(host, member).dataDir,
    files: Object.fromEntries(paths.map((path) => [path, host.files.get(path) ?? ""])),
  };
}

/** What an unfinished turn noted before it changed anything. */
export function formerSetup(host: HostState, { unit }: MemberLayout): Setup | undefined {
  try {
    return isOwed(host, unit) ? JSON.parse(host.facts.marks.get(marks.former(unit)) ?? "") : undefined;
  } catch {
    return undefined;
  }
}
