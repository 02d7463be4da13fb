// How another tool starts a member: from a unit, on the host or in a container, or as a static pod.

import { basename } from "node:path/posix";
import { parse } from "yaml";
import type { Reader } from "../../engine/recognition.ts";
import type { Process } from "../../host/processes.ts";
import type { Variables } from "../../inventory/types.ts";
import type { InheritedMember, MemberOrigin } from "../../spec/inheritance/etcd.ts";
import { dataVolume, type Manifest, urlAnnotation } from "../static-pod.ts";

export interface Starter extends Pick<MemberOrigin, "runtime" | "service">, Pick<InheritedMember, "pod"> {
  readonly image?: string;
}

/** kubekeel's unit has its own. */
const replacedKeys = /^(Type|ExecStart|Environment(File)?|Restart(Sec)?|Timeout(Start)?Sec|NotifyAccess)$/;

const manifestsDir = "/etc/kubernetes/manifests";

/** A string says why it cannot be kept. */
export function readStarter(reader: Reader, process: Process): Starter | string {
  const { setting, unit, unitFiles, container } = process;
  if (setting === "pod") return readPod(reader);
  if (!unit) return "no systemd unit starts its etcd";
  const [own = [], ...dropIns] = unitFiles.map((path) => serviceLines(reader.text(path) ?? ""));
  // A drop-in stays in force under kubekeel's unit.
  const overriding = dropIns.findIndex((lines) =>
    lines.some(
      ([key, value]) =>
        /^(ExecStart|EnvironmentFile|User)$/.test(key) || (key === "Environment" && value.includes("ETCD_")),
    ),
  );
  if (overriding >= 0)
    return `${unitFiles[overriding + 1]} sets etcd's command, user or variables, and would override kubekeel's`;

  if (setting === "container") {
    const runtime = (["docker", "podman"] as const).find((engine) => engine === container?.engine);
    if (runtime) return { runtime, service: {}, image: container?.image };
    // A system container has no image that another release could be had from, so the member moves to the host.
    const isSystemContainer = own.some(([key, value]) => key === "ExecStart" && /\/runc\s/.test(value));
    return isSystemContainer
      ? { runtime: "host", service: {} }
      : "its etcd is in a container of neither docker, podman nor runc";
  }
  const service: Record<string, string[]> = {};
  for (const [key, value] of own) {
    const isKept = !replacedKeys.test(key) || (key === "Environment" && !value.includes("ETCD_"));
    if (isKept) service[key] = [...(service[key] ?? []), value];
  }
  return { runtime: "host", service };
}

function serviceLines(unit: string): readonly (readonly [key: string, value: string])[] {
  const sections = unit.replace(/\\\r?\n/g, " ").split(/^\s*(?=\[)/m);
  const text = sections.filter((section) => section.startsWith("[Service]")).join("\n");
  return [...text.matchAll(/^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)\s*$/gm)].map(([, key = "", value = ""]) => [key, value]);
}

function readPod(reader: Reader): Starter | string {
  const found = reader.folder(manifestsDir).flatMap(([path, text]) => {
    const manifest = parseManifest(text);
    return manifest && basename(manifest.spec.containers[0]?.command?.[0] ?? "") === "etcd" ? [{ path, manifest }] : [];
  });
  const [first] = found;
  if (!first || found.length > 1) return `its etcd is a pod, and ${manifestsDir} has ${found.length} manifests of one`;
  const { path, manifest } = first;
  const [{ image, command = [], args: _, env = [], ...etcd } = {}, ...others] = manifest.spec.containers;
  if (!etcd.volumeMounts?.some(({ name }) => name === dataVolume))
    return `${path} has no volume ${dataVolume}, as kubeadm's has`;

  const { [urlAnnotation]: __, ...annotations } = manifest.metadata?.annotations ?? {};
  const container = { ...etcd, command: command.slice(0, 1), env: env.filter(({ name }) => !name.startsWith("ETCD_")) };
  const bare = {
    ...manifest,
    metadata: { ...manifest.metadata, annotations },
    spec: { ...manifest.spec, containers: [container, ...others] },
  };
  const [runtimeDir] = ["/usr/local/bin", "/usr/bin"].filter((folder) => reader.stat(`${folder}/ctr`));
  const pod = { path, manifest: bare as unknown as Variables, ...(runtimeDir && { runtimeDir }) };
  return { runtime: "kubeadm", service: {}, image, pod };
}

function parseManifest(text: string): Manifest | undefined {
  try {
    const manifest = parse(text);
    return Array.isArray(manifest?.spec?.containers) ? manifest : undefined;
  } catch {
    return undefined;
  }
}
