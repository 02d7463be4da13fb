import { join } from "node:path";

/** A lab: its name is unique on the machine, and its directory holds what outlives a reboot. */
export interface Lab {
  readonly name: string;
  readonly directory: string;
}

export interface LabHost {
  readonly number: number;
  readonly name: string;
  readonly address: string;
}

/** Every lab has the same subnet, since no two share a network namespace. */
const subnet = "10.77.0";
const addressOffset = 10;

export const gateway = `${subnet}.1`;
export const maxHosts = 254 - addressOffset;
export const loginUser = "lab";

/** Holds what is true only until the machine reboots: which labs run, and in which cgroups. */
export const runtimeRoot = "/run/kubekeel-lab";

export function labHost(number: number): LabHost {
  return { number, name: `node${number}`, address: `${subnet}.${addressOffset + number}` };
}

export function labHosts(count: number): LabHost[] {
  return Array.from({ length: count }, (_, index) => labHost(index + 1));
}

const ownFiles = {
  marker: "lab-name",
  hosts: "hosts",
  inventory: "inventory",
  privateKey: "id_ed25519",
  publicKey: "id_ed25519.pub",
  knownHosts: "known_hosts",
  sshConfig: "ssh_config",
  ssh: "ssh",
} as const;

export function labFile(lab: Lab, file: keyof typeof ownFiles): string {
  return join(lab.directory, ownFiles[file]);
}

/** All that a lab puts in its directory, and so all that it may delete there. */
export function labFiles(lab: Lab): string[] {
  return Object.values(ownFiles).map((file) => join(lab.directory, file));
}

export function hostFile(lab: Lab, host: LabHost, file: "disk" | "boot.log" | "host_key" | "host_key.pub"): string {
  return join(labFile(lab, "hosts"), host.name, file);
}

export function runtimeDirectory(name: string): string {
  return join(runtimeRoot, name);
}
