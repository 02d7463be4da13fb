import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { parse, stringify } from "yaml";
import { KubekeelError } from "../../../src/errors.ts";
import { loadInventory } from "../../../src/inventory/load.ts";
import { readCluster } from "../../../src/spec/read.ts";

export const fiveHosts = `
[kube_control_plane]
cp[1:3]
[etcd:children]
kube_control_plane
[kube_node]
w[1:2]
`;

export const separateEtcd = "[etcd]\ne[1:3]\n[kube_control_plane]\ncp1\n[kube_node]\nw1\n";

/** Loads the files, which are text or YAML data, with `hosts` as the inventory. */
export function inventoryOf(files, options = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "kubekeel-spec-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, content] of Object.entries({ hosts: fiveHosts, ...files })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), typeof content === "string" ? content : stringify(content, { version: "1.1" }));
  }
  return loadInventory({ inventory: "hosts", cwd, ...options });
}

export async function sourceOf(files, flags = {}) {
  return readCluster(await inventoryOf(files, flags), flags);
}

export function withVariables(variables, files = {}) {
  return sourceOf({ "group_vars/all.yml": variables, ...files });
}

/** Gives the hosts 192.0.2.1 and on, in the order of their names. */
export function factsOf(source) {
  const facts = ({ name }, index) => ({
    ansible_default_ipv4: { address: `192.0.2.${index + 1}` },
    ansible_eth1: { ipv4: { address: `198.51.100.${index + 1}` } },
    ansible_hostname: `machine-${name}`,
    ansible_architecture: index === 0 ? "aarch64" : "x86_64",
  });
  return new Map(source.hosts.map((host, index) => [host.name, facts(host, index)]));
}

export function resolve(source, remembered = undefined) {
  source.check();
  return source.resolve({ facts: factsOf(source), remembered });
}

export async function specOf(variables, files = {}) {
  return resolve(await withVariables(variables, files));
}

export function problemsFrom(action) {
  try {
    action();
    return [];
  } catch (error) {
    if (error instanceof KubekeelError) return error.problems;
    throw error;
  }
}

/** What is refused before any host is asked. */
export async function refusalsOf(variables, files = {}) {
  const source = await withVariables(variables, files);
  return problemsFrom(() => source.check());
}

/** The content of the file that a flag names, once it is seen to be visible in the pod. */
export function fileNamedBy(component, flag) {
  return fileAt(component, component.args[flag]);
}

export function fileAt({ files, volumes }, path) {
  if (!volumes.some(({ hostPath, mountPath }) => hostPath === mountPath && path.startsWith(`${mountPath}/`))) {
    throw new Error(`${path} is in no volume`);
  }
  return parse(files.find((file) => file.path === path).content, { version: "1.1" });
}
