import { stringify } from "smol-toml";
import { containerdTraits, isAtLeast } from "../artifacts/versions.ts";
import type { WantedProgram } from "../engine/program-review.ts";
import { proxyEnvironmentFor } from "../engine/proxy-exceptions.ts";
import type { WantedFile } from "../engine/wanted-files.ts";
import type { HostFacts } from "../host/facts.ts";
import type { Questions } from "../host/state.ts";
import { commandLine, environmentFile, managedNotice, serviceFile, unitPath } from "../host/unit-file.ts";
import { asJson, recent } from "../recent.ts";
import type { ContainerdSpec, RegistrySpec } from "../spec/cluster.ts";
import { overlay } from "./documents.ts";
import { paths } from "./layout.ts";
import type { Node } from "./node.ts";

const restarts = ["containerd"];

type ContainerdHost = Pick<Node, "containerd" | "observed">;

export function containerdPrograms(folder: string): readonly WantedProgram[] {
  return [
    { program: "containerd", folder, archiveFolder: "bin" },
    { program: "runc", folder },
  ];
}

export function containerdQuestions(containerd: ContainerdSpec, { ownFiles }: HostFacts): Questions {
  return {
    files: [
      unitPath("containerd"),
      paths.containerdConfig,
      paths.containerdEnvironment,
      ...containerd.registries.map(registryPath),
      ...formerRegistryFiles({ containerd }, ownFiles),
    ],
    stores: [containerd.rootDir, containerd.stateDir],
    disks: [containerd.rootDir],
    units: ["containerd"],
  };
}

/** A host that runs no pods needs no pause image. */
export function containerdFiles(node: ContainerdHost, version: string, pauseImage?: string): readonly WantedFile[] {
  const { spec, files } = node.observed;
  const { binDir } = spec;
  const proxyEnvironment = proxyEnvironmentFor(spec, files.get(paths.containerdEnvironment));
  const searched = new Set([binDir, "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]);
  const environment = environmentFile({ PATH: [...searched].join(":"), ...proxyEnvironment });
  return [
    { path: unitPath("containerd"), kind: "public", content: containerdUnit(binDir), restarts },
    { path: paths.containerdEnvironment, kind: "config", content: environment, restarts },
    {
      path: paths.containerdConfig,
      kind: "config",
      content: toToml(configuration(node, version, pauseImage)),
      restarts,
    },
    // These are read for each pull.
    ...node.containerd.registries.map(
      (registry): WantedFile => ({
        path: registryPath(registry),
        kind: "config",
        content: toToml(registryHosts(registry)),
      }),
    ),
  ];
}

export function registryPath({ prefix }: RegistrySpec): string {
  return `${paths.registries}/${prefix}/hosts.toml`;
}

/** The registries' files that kubekeel once wrote and the inventory no longer asks for. */
export function formerRegistryFiles(node: Pick<Node, "containerd">, ownFiles: ReadonlySet<string>): readonly string[] {
  const wanted = node.containerd.registries.map(registryPath);
  return [...ownFiles].filter(
    (path) => path.startsWith(`${paths.registries}/`) && path.endsWith("/hosts.toml") && !wanted.includes(path),
  );
}

const toToml = recent(asJson, (table: object): string => `${managedNotice}${stringify(table).trimEnd()}\n`);

function configuration({ containerd, observed }: ContainerdHost, version: string, pauseImage?: string): object {
  const { configVersion } = containerdTraits(version);
  const options = { SystemdCgroup: true, BinaryName: `${observed.layout.binDir}/runc` };
  const runtime = overlay(
    {
      cni: isAtLeast(version, "2.1") ? { bin_dirs: [paths.cniPrograms] } : { bin_dir: paths.cniPrograms },
      containerd: { runtimes: { runc: { runtime_type: "io.containerd.runc.v2", options } } },
    },
    containerd.runtimeOptions,
  );
  const registry = { config_path: paths.registries };
  const plugins =
    configVersion === 2
      ? { "io.containerd.grpc.v1.cri": { sandbox_image: pauseImage, registry, ...runtime } }
      : {
          "io.containerd.cri.v1.images": { pinned_images: { sandbox: pauseImage }, registry },
          "io.containerd.cri.v1.runtime": runtime,
        };
  return { version: configVersion, root: containerd.rootDir, state: containerd.stateDir, plugins };
}

function registryHosts({ server, mirrors }: RegistrySpec): object {
  const hosts = mirrors.map(({ host, capabilities, skipVerify, overridePath }) => [
    host,
    { capabilities, skip_verify: skipVerify, override_path: overridePath },
  ]);
  return { server, host: Object.fromEntries(hosts) };
}

const containerdUnit = recent(String, (binDir: string): string =>
  serviceFile(
    { Description: "containerd container runtime", After: "local-fs.target", StartLimitIntervalSec: "0" },
    {
      Type: "notify",
      EnvironmentFile: paths.containerdEnvironment,
      ExecStart: commandLine(`${binDir}/containerd`, "--config", paths.containerdConfig),
      Restart: "always",
      RestartSec: "2",
      Delegate: "yes",
      // The containers live on through a restart.
      KillMode: "process",
      LimitNOFILE: "1048576",
      LimitNPROC: "infinity",
      TasksMax: "infinity",
      OOMScoreAdjust: "-999",
    },
  ),
);
