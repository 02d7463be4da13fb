import { kubernetesTraits } from "../artifacts/versions.ts";
import type { Profile } from "../pki/material.ts";
import type { KubernetesSpec } from "../spec/cluster.ts";
import type { Component } from "./layout.ts";
import type { Node } from "./node.ts";
import { addressIn, apiServiceOffset } from "./subnets.ts";

export type AuthorityName = "ca" | "front-proxy-ca";

export interface AuthorityRow {
  readonly label: string;
  readonly commonName: string;
  /** The certificate that shows which copy of the authority is the real one. */
  readonly witness: string;
  readonly restarts: readonly Component[];
}

export const authorityRows: Readonly<Record<AuthorityName, AuthorityRow>> = {
  // The controller manager publishes it to every namespace, and reads it for that only once.
  ca: {
    label: "the Kubernetes CA",
    commonName: "kubernetes",
    witness: "apiserver",
    restarts: ["kube-controller-manager"],
  },
  "front-proxy-ca": {
    label: "the front proxy's CA",
    commonName: "front-proxy-ca",
    witness: "front-proxy-client",
    restarts: [],
  },
};

export const authorityDays = 3650;

export const leafNames = ["apiserver", "apiserver-kubelet-client", "front-proxy-client"] as const;

export interface LeafRow extends Omit<Profile, "days"> {
  readonly file: (typeof leafNames)[number];
  readonly signer: AuthorityName;
}

/** A control-plane host's certificates. The API server reloads each of them. */
export function leafRows(kubernetes: KubernetesSpec, version: string, node: Node): readonly LeafRow[] {
  const rows: readonly LeafRow[] = [
    {
      file: "apiserver",
      signer: "ca",
      commonName: "kube-apiserver",
      usages: ["server"],
      names: apiNames(kubernetes, node),
    },
    {
      file: "apiserver-kubelet-client",
      signer: "ca",
      commonName: "kube-apiserver-kubelet-client",
      organization: kubernetesTraits(version).kubeletClientGroup,
      usages: ["client"],
    },
    { file: "front-proxy-client", signer: "front-proxy-ca", commonName: "front-proxy-client", usages: ["client"] },
  ];
  return rows.map((row) => withSubject(row, node));
}

/** Roles are bound to the subjects that an adopted cluster has. */
function withSubject<Row extends KubeconfigRow>(row: Row, { inherited }: Node): Row {
  const subject = inherited?.controlPlane?.subjects[row.file];
  return subject ? { ...row, commonName: subject.commonName, organization: subject.organization } : row;
}

/** `kubeadm join` makes no `super-admin.conf`, and a host that was adopted without one gets none. */
export function kubeconfigRowsOn(version: string, node: Node): readonly KubeconfigRow[] {
  const { adopted, controlPlane } = node.inherited ?? {};
  return kubeconfigRows(version)
    .filter(({ file }) => !adopted?.controlPlane || controlPlane?.subjects[file] !== undefined)
    .map((row) => withSubject(row, node));
}

export interface KubeconfigRow extends Pick<Profile, "commonName" | "organization"> {
  readonly file: string;
  /** An embedded certificate is read once, at the start. */
  readonly restarts?: readonly Component[];
}

export const mastersGroup = "system:masters";

export function kubeconfigRows(version: string): readonly KubeconfigRow[] {
  const admins: readonly KubeconfigRow[] = kubernetesTraits(version).superAdmin
    ? [
        { file: "admin", commonName: "kubernetes-admin", organization: "kubeadm:cluster-admins" },
        { file: "super-admin", commonName: "kubernetes-super-admin", organization: mastersGroup },
      ]
    : [{ file: "admin", commonName: "kubernetes-admin", organization: mastersGroup }];
  return [
    ...admins,
    { file: "controller-manager", commonName: "system:kube-controller-manager", restarts: ["kube-controller-manager"] },
    { file: "scheduler", commonName: "system:kube-scheduler", restarts: ["kube-scheduler"] },
  ];
}

/** The names that every API server answers to, beyond those that kubeadm would add by itself. */
export function sharedApiNames({ outsideBalancer, apiNames: extra, inherited }: KubernetesSpec): readonly string[] {
  const balancer = [outsideBalancer?.name, outsideBalancer?.address].filter((name) => name !== undefined);
  return [...new Set(["localhost", "127.0.0.1", ...balancer, ...extra, ...(inherited?.apiNames ?? [])])];
}

/** What an adopted API server must answer to, beside the names that it has. */
export function askedApiNames({ localBalancer, outsideBalancer, apiNames: extra }: KubernetesSpec): readonly string[] {
  // The address behind a balancer's name is never dialled by itself.
  const dialled = extra.filter((name) => name !== outsideBalancer?.address);
  return [...(localBalancer ? ["127.0.0.1"] : []), ...dialled];
}

/** No other host is named, so no certificate changes when one joins. */
function apiNames(kubernetes: KubernetesSpec, { name, observed, inherited }: Node): readonly string[] {
  const found = inherited?.adopted?.apiNames;
  if (found) return [...new Set([...found, observed.spec.accessAddress, ...askedApiNames(kubernetes)])];
  return [
    name,
    observed.spec.address,
    observed.spec.accessAddress,
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    `kubernetes.default.svc.${kubernetes.dnsDomain}`,
    addressIn(kubernetes.serviceSubnet, apiServiceOffset),
    ...sharedApiNames(kubernetes),
  ];
}
