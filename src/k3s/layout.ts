import { dirname } from "node:path/posix";
import type { HostFacts } from "../host/facts.ts";
import type { K3sLayout, MemberLayout, PairPaths } from "../host/record.ts";
import type { HostState, Questions } from "../host/state.ts";
import { unitPath } from "../host/unit-file.ts";
import type { HostSpec, Strings } from "../spec/cluster.ts";
import type { K3sNodeSpec, K3sSpec } from "../spec/k3s.ts";
import { authorityFiles, k3sRotationPath } from "./rotation/state.ts";

export const k3sPart = "k3s";
export const defaultDataDir = "/var/lib/rancher/k3s";
export const defaultConfigFile = "/etc/rancher/k3s/config.yaml";
export const defaultRegistries = "/etc/rancher/k3s/registries.yaml";
export const embeddedPorts = { client: 2379, peer: 2380 } as const;
export const nodePasswordPath = "/etc/rancher/node/password";
export const serverLabel = "node-role.kubernetes.io/control-plane";
export const linkNames = ["kubectl", "crictl", "ctr"] as const;
/** Owed like a restart, and paid with the next one. */
export const debts = {
  /** The server has k3s issue all its certificates anew. */
  renewal: "k3s-certificates",
  /** The datastore was replaced, and may know the node by another password. */
  password: "k3s-password",
} as const;

/** What k3s's installer and the playbooks call its units. */
export const usualUnits = ["k3s", "k3s-agent", "k3s-node"] as const;

/** What those units have in common with kubekeel's. */
export const usualService: Strings = {
  // The pods outlive a restart.
  KillMode: "process",
  Delegate: "yes",
  Restart: "always",
  RestartSec: "5s",
  TimeoutStartSec: "0",
  LimitNOFILE: "1048576",
  LimitNPROC: "infinity",
  LimitCORE: "infinity",
  TasksMax: "infinity",
};

/** Lets a server with no data make a new datastore. In `/run`, and the unit deletes it once k3s is ready. */
export const bootstrapPath = "/run/kubekeel/k3s-bootstrap.env";

export function k3sLayout(k3s: K3sSpec, node: K3sNodeSpec, { accessAddress }: HostSpec): K3sLayout {
  const { httpsPort, registration, datastore, dnsDomain, serviceSubnet, podSubnet } = k3s;
  const { name, role, unit, address, dataDir, configFile } = node;
  const shared = k3s.nodes.find((one) => one.role === "server")?.config ?? {};
  return {
    name,
    role,
    unit,
    address,
    accessAddress,
    httpsPort,
    registration,
    dataDir,
    configFile,
    datastore: datastore.kind === "own-etcd" || datastore.kind === "outside" ? datastore.kind : "embedded",
    dnsDomain,
    serviceSubnet,
    podSubnet,
    flannel: k3s.flannelOff ? "none" : String(shared["flannel-backend"] ?? "vxlan"),
    encryptsSecrets: String(shared["secrets-encryption"]) === "true",
  };
}

/** A CA, and a client's pair that a server of it accepts. */
export interface AccessPaths extends PairPaths {
  readonly authority: string;
  /** The CA of the pair. */
  readonly signer: string;
}

export interface K3sPaths {
  readonly environment: string;
  readonly dropIns: string;
  /** The files that kubekeel hands k3s. */
  readonly token: string;
  readonly agentToken: string;
  /** Those that a server writes at each start, with the hash of its CA. */
  readonly issuedToken: string;
  readonly issuedAgentToken: string;
  readonly manifests: string;
  readonly images: string;
  readonly tls: string;
  readonly credentials: string;
  readonly api: AccessPaths;
  readonly etcd: AccessPaths;
  readonly sqlite: string;
  readonly etcdDir: string;
  readonly etcdLog: string;
  readonly memberName: string;
  /** Left by a member that was removed while it ran. */
  readonly tombstone: string;
  /** A node has it once a server has let it in. */
  readonly kubeletCertificate: string;
}

export function pathsOf({ dataDir, configFile, unit }: Pick<K3sLayout, "dataDir" | "configFile" | "unit">): K3sPaths {
  const server = `${dataDir}/server`;
  const [tls, etcdDir] = [`${server}/tls`, `${server}/db/etcd`];
  return {
    environment: `${unitPath(unit)}.env`,
    dropIns: `${configFile}.d`,
    token: `${dirname(configFile)}/cluster-token`,
    agentToken: `${dirname(configFile)}/agent-token`,
    issuedToken: `${server}/token`,
    issuedAgentToken: `${server}/agent-token`,
    manifests: `${server}/manifests`,
    images: `${dataDir}/agent/images`,
    tls,
    credentials: `${server}/cred`,
    api: {
      authority: `${tls}/server-ca.crt`,
      signer: `${tls}/client-ca.crt`,
      certificate: `${tls}/client-admin.crt`,
      key: `${tls}/client-admin.key`,
    },
    etcd: {
      authority: `${tls}/etcd/server-ca.crt`,
      signer: `${tls}/etcd/server-ca.crt`,
      certificate: `${tls}/etcd/client.crt`,
      key: `${tls}/etcd/client.key`,
    },
    sqlite: `${server}/db/state.db`,
    etcdDir,
    etcdLog: `${etcdDir}/member/wal`,
    memberName: `${etcdDir}/name`,
    tombstone: `${etcdDir}/tombstone`,
    kubeletCertificate: `${dataDir}/agent/client-kubelet.crt`,
  };
}

export function certificateFolders(layout: K3sLayout): readonly string[] {
  const { tls } = pathsOf(layout);
  return [tls, `${tls}/etcd`, `${tls}/kube-controller-manager`, `${tls}/kube-scheduler`, `${layout.dataDir}/agent`];
}

export function registriesPath({ config }: K3sNodeSpec): string {
  return String(config["private-registry"] ?? defaultRegistries);
}

export function serverUrl({ accessAddress, httpsPort }: K3sLayout): string {
  return `https://${accessAddress}:${httpsPort}`;
}

/** A server's embedded etcd, in the terms of any other member. k3s adds a random suffix to the name at its first start. */
export function embeddedMember({ files }: Pick<HostState, "files">, layout: K3sLayout): MemberLayout {
  const { name, unit, address } = layout;
  const { memberName, environment, etcdDir, etcd, tls } = pathsOf(layout);
  return {
    cluster: "main",
    name: files.get(memberName)?.trim() || name,
    unit,
    environmentFile: environment,
    dataDir: etcdDir,
    address,
    accessAddress: address,
    clientPort: embeddedPorts.client,
    peerPort: embeddedPorts.peer,
    authorityFile: etcd.authority,
    server: { certificate: `${tls}/etcd/server-client.crt`, key: `${tls}/etcd/server-client.key` },
    admin: { certificate: etcd.certificate, key: etcd.key },
  };
}

/** What k3s itself keeps on a host. No CA's key is among it: only a rotation reads those. */
export function stateQuestions(layout: Pick<K3sLayout, "dataDir" | "configFile" | "unit">): Questions {
  const paths = pathsOf(layout);
  const { issuedToken, issuedAgentToken, memberName, tombstone, kubeletCertificate } = paths;
  const certificates = [...Object.values(paths.api), ...Object.values(paths.etcd), kubeletCertificate];
  return {
    files: [issuedToken, issuedAgentToken, memberName, tombstone, ...certificates],
    entries: [paths.sqlite, nodePasswordPath],
    stores: [paths.etcdLog],
    units: [layout.unit],
  };
}

export function k3sQuestions(k3s: K3sSpec, node: K3sNodeSpec, { record, ownFiles }: HostFacts): readonly Questions[] {
  const paths = pathsOf(node);
  const manifests = [
    ...(node.role === "server" ? k3s.manifests.map(({ name }) => `${paths.manifests}/${name}`) : []),
    ...manifestsAmong(ownFiles, paths),
  ];
  const authorities = Object.values(authorityFiles).flatMap((files) => files.map((one) => `${paths.tls}/${one}.crt`));
  const ofRotation = [k3sRotationPath, ...authorities];
  const written = [node.configFile, unitPath(node.unit), paths.environment, paths.token, paths.agentToken];
  return [
    // Data where the record says it is counts too, or a changed path would make a full server look empty.
    ...[node, record?.layout.k3s ?? { ...node, dataDir: defaultDataDir }].map(stateQuestions),
    {
      files: [
        ...written,
        ...(record?.inherited?.k3s?.environmentFiles ?? []),
        registriesPath(node),
        bootstrapPath,
        ...manifests,
        ...(node.role === "server" ? ofRotation : []),
      ],
      folders: [paths.dropIns],
      entries: [
        ...linkNames.flatMap((name) => [`${node.installDir}/${name}`, `/usr/bin/${name}`]),
        ...usualUnits.map(unitPath),
      ],
      disks: [node.dataDir, node.installDir],
      units: [...usualUnits, "nm-cloud-setup"],
    },
  ];
}

/** k3s keeps its own beside them. */
export function manifestsAmong(ownFiles: ReadonlySet<string>, { manifests }: K3sPaths): readonly string[] {
  return [...ownFiles].filter((path) => path.startsWith(`${manifests}/`) && !path.endsWith("/"));
}
