import { lastBackupPath } from "../backup/note.ts";
import { timerQuestions } from "../backup/timer/layout.ts";
import type { Endpoint } from "../engine/channels.ts";
import { readPair } from "../engine/pair-files.ts";
import { type Problem, refuseIfAny } from "../errors.ts";
import { inheritedTlsFiles, snapshotDir } from "../etcd/layout.ts";
import type { HostRecord, MemberLayout } from "../host/record.ts";
import { examineHost, type HostState } from "../host/state.ts";
import { endpointOf, findCredentials, type Placed } from "../k3s/access.ts";
import { certificateFolders, embeddedMember, pathsOf, stateQuestions } from "../k3s/layout.ts";
import { storeOn } from "../k3s/node.ts";
import { parseKubeconfig } from "../kubernetes/kubeconfig.ts";
import { kubeconfigPath, paths } from "../kubernetes/layout.ts";
import { tally } from "../pki/election.ts";
import type { KeyPair } from "../pki/material.ts";
import { tokenFileName, tokenListName } from "../pki/tokens.ts";
import { whyUnusable } from "../pki/verdict.ts";
import type { Fleet, Survey } from "./fleet.ts";
import type { Found } from "./foreign/recognise.ts";
import { foreignCluster } from "./foreign/wording.ts";
import { historyDir } from "./history.ts";
import { checkOneCluster, recordsOf } from "./identity.ts";

export interface RecordedHost extends HostState {
  readonly record: HostRecord;
  /** Another tool has set it up. Its `record` is then on no disk, and only says what runs. */
  readonly found?: Found;
}

/** The cluster as its hosts describe it. It needs no setting of the inventory's, and makes do with the hosts that answer. */
export interface RecordedCluster {
  readonly hosts: readonly RecordedHost[];
  /** The hosts that did not answer, or have no record. */
  readonly problems: readonly Problem[];
}

export async function readRecordedCluster(
  fleet: Fleet,
  { lockHolder, only }: { readonly lockHolder?: string; readonly only?: ReadonlySet<string> } = {},
): Promise<RecordedCluster> {
  const survey = await fleet.survey(lockHolder, only);
  const isInUse = [...survey.facts.values()].some(({ runsServices }) => runsServices);
  return readRecords(fleet, survey, isInUse ? foreignCluster : noCluster);
}

const noCluster: Problem = {
  code: "no-cluster",
  cause: "no host has a record of a cluster",
  fix: "build one with `kubekeel apply`",
};

/** `unrecorded` is the problem if no host has a record. */
export async function readRecords(
  fleet: Fleet,
  { facts, failures }: Survey,
  unrecorded = noCluster,
): Promise<RecordedCluster> {
  const records = recordsOf(facts);
  refuseIfAny(checkOneCluster(records));
  if (records.size === 0) return { hosts: [], problems: [...failures, ...(facts.size > 0 ? [unrecorded] : [])] };

  const examined = await fleet.each([...facts], async ([name, own]) => {
    if (!own.record) return [];
    const { etcdCertDir, members, node, k3s } = own.record.layout;
    const ofNode = node
      ? {
          folders: [node.certDir, paths.configDir, ...(node.controlPlane && node.tokenDir ? [node.tokenDir] : [])],
          files: [paths.kubeletClient],
        }
      : {};
    const ofMembers = { files: members.map((one) => one.environmentFile), disks: members.map((one) => one.dataDir) };
    const questions = [
      { folders: [etcdCertDir, historyDir], listings: [snapshotDir] },
      ofMembers,
      { files: [lastBackupPath, ...inheritedTlsFiles(own.record.inherited?.etcd).keys()] },
      ...timerQuestions(own, own.record.layout, false),
      ofNode,
      {
        files: [...own.ownFiles].filter((path) => path.endsWith(`/${tokenListName}`)),
        entries: [...own.ownFiles].filter((path) => path.endsWith(tokenFileName(""))),
      },
      k3s ? { certificates: certificateFolders(k3s) } : {},
      ...(k3s ? [stateQuestions(k3s), { files: [k3s.configFile], disks: [pathsOf(k3s).etcdDir] }] : []),
    ];
    return [
      {
        ...(await examineHost(fleet.connectionTo(name), own, questions, { signal: fleet.signal })),
        record: own.record,
      },
    ];
  });
  const strangers = [...facts.keys()]
    .filter((host) => !records.has(host))
    .map(
      (host): Problem => ({
        code: "no-cluster",
        host,
        cause: "it is in the inventory and not in the cluster",
        fix: "see `kubekeel plan`",
      }),
    );
  return { hosts: examined.flat(), problems: [...failures, ...strangers] };
}

export interface Access {
  readonly authority: string;
  readonly identity: KeyPair<string>;
}

/** The CA that most hosts trust, and any pair that works with it: one host's lost file should hide nothing. */
function chooseAccess(
  candidates: readonly (Partial<KeyPair<string>> & { host: string; authority?: string })[],
  now: number,
): Access | undefined {
  const [trusted] = tally(candidates.flatMap(({ host, authority }) => (authority ? [{ host, value: authority }] : [])));
  if (!trusted) return undefined;
  const { certificate, key } =
    candidates.find((pair) => !whyUnusable(pair, { label: "the CA", certificate: trusted.value }, now)) ?? {};
  return certificate && key ? { authority: trusted.value, identity: { certificate, key } } : undefined;
}

/** The members of etcd on the host, the one inside a k3s server included. */
export function membersOn(host: RecordedHost): readonly MemberLayout[] {
  const { members, k3s } = host.record.layout;
  return k3s && storeOn(host, k3s) === "etcd" ? [...members, embeddedMember(host, k3s)] : members;
}

function k3sServers(hosts: readonly RecordedHost[]): readonly Placed[] {
  return hosts.flatMap((observed) => {
    const layout = observed.record.layout.k3s;
    return layout?.role === "server" ? [{ observed, layout }] : [];
  });
}

export function etcdAccess(hosts: readonly RecordedHost[], now: number): Access | undefined {
  const candidates = hosts.flatMap((host) =>
    membersOn(host).map(({ admin, authorityFile }) => ({
      host: host.name,
      authority: host.files.get(authorityFile),
      ...readPair(host, admin),
    })),
  );
  return chooseAccess(candidates, now);
}

export function adminAccess(hosts: readonly RecordedHost[], now: number): Access | undefined {
  return (
    findCredentials(k3sServers(hosts), "api", now) ??
    chooseAccess(
      hosts.map(({ name, files }) => ({ host: name, ...parseKubeconfig(files.get(kubeconfigPath("admin"))) })),
      now,
    )
  );
}

export function apiEndpoints(hosts: readonly RecordedHost[], access: Access): readonly Endpoint[] {
  const ofKubernetes = hosts.flatMap(({ name, record: { layout } }) =>
    layout.node?.controlPlane
      ? [{ host: name, address: layout.node.address, port: layout.node.apiPort, ...access }]
      : [],
  );
  return [...ofKubernetes, ...k3sServers(hosts).map((server) => endpointOf(server, "api", access))];
}

export function noCredentials(of: string): Problem {
  return {
    code: "secret-lost",
    cause: `no host that answers has a usable admin certificate for ${of}`,
    fix: "`kubekeel apply` issues one",
  };
}
