import { execFile } from "node:child_process";
import { mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { hostFile, type LabHost, labHosts } from "../../../src/lab/layout.ts";
import { startLab, type TestLab } from "../lab.ts";
import { prepareReleases, standInHome, writeMirror } from "./releases.ts";

export interface K3sLab extends TestLab {
  /** Oldest first. The lab's `mirror` has them. */
  readonly releases: readonly string[];
}

export const dataDir = "/var/lib/rancher/k3s";

/** What the real k3s needs on hosts that share a kernel and have no route out. The stand-in is given the same. */
export const nodeConfig = {
  // The host's disk is an overlay, which cannot carry another.
  snapshotter: "native",
  "kubelet-arg": ["oom-score-adj=0", "image-gc-high-threshold=100", "eviction-hard=nodefs.available<1Mi"],
  "kube-proxy-arg": ["oom-score-adj=0", "conntrack-max-per-core=0"],
};

export const serverConfig = {
  ...nodeConfig,
  disable: ["traefik", "servicelb", "metrics-server", "local-storage"],
  // The hosts cannot load ipset's modules.
  "disable-network-policy": true,
};

const run = promisify(execFile);

/** A lab whose blank disks hold what the stand-in runs on. That is linked, not copied, so all hosts share its pages. */
export async function startK3sLab(options: { hosts: number; binaryBytes?: number }): Promise<K3sLab> {
  const lab = await startLab({ hosts: 0 });
  try {
    const releases = await prepareReleases(lab.scratch, options.binaryBytes);
    const mirror = join(lab.scratch, "mirror");
    await writeMirror(mirror, releases, lab.mirror);

    const blankDisk = async (host: LabHost): Promise<void> => {
      const disk = hostFile({ name: lab.name, directory: dirname(lab.files.ssh) }, host, "disk");
      const home = join(disk, "upper", standInHome);
      await rm(disk, { recursive: true, force: true });
      await mkdir(home, { recursive: true });
      for (const programs of releases.programs) {
        const copy = (...flags: string[]) => run("cp", ["--recursive", ...flags, `${programs}/.`, home]);
        // The cache may be on another file system.
        await copy("--link").catch(() => copy());
      }
    };
    await Promise.all(labHosts(options.hosts).map(blankDisk));
    await Promise.all(labHosts(options.hosts).map(() => lab.addHost()));

    async function wipe(ref: LabHost | string): Promise<void> {
      await lab.crash([ref]);
      await blankDisk(typeof ref === "string" ? lab.host(ref) : ref);
      await lab.boot([ref]);
    }
    return { ...lab, mirror, releases: releases.names, wipe };
  } catch (error) {
    await lab.down();
    throw error;
  }
}
