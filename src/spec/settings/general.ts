import { dnsName, hostAddress } from "../addresses.ts";
import { ownDirectory, path, proxyUrl, word } from "../formats.ts";
import { boolean, freeMap, kind, listOf, matching, orEmpty, record, text } from "../kinds.ts";
import { rows } from "./setting.ts";

const groupNames = listOf(text);
const roleKeys = record(
  {},
  { etcd: groupNames, control_plane: groupNames, worker: groupNames, etcd_clients: groupNames },
);
// Output spells the role `control-plane`, so people will too.
const roleGroups = kind(roleKeys.label, (value) => {
  const entries = Object.entries(freeMap.parse(value)).map(([role, groups]) => [role.replace("-", "_"), groups]);
  return roleKeys.parse(Object.fromEntries(entries));
});
const proxyExceptions = listOf(matching("a name, an address or a subnet", /^[\w.*:/[\]-]+$/));

export const general = rows(
  { scope: "cluster", usedBy: "all" },
  {
    cluster_name: {
      kind: matching("a name of letters, digits and ._-", /^[A-Za-z0-9][\w.-]{0,252}$/),
      default: "cluster.local",
      doc: "The cluster's name.",
    },
    kubekeel_groups: {
      kind: roleGroups,
      doc: "The group or groups of each role, for an inventory in no known dialect.",
    },
    kubekeel_ignore: {
      kind: listOf(matching("a variable's name", /^[\w-]+$/)),
      doc: "Variables to treat as unset, with no refusal or warning.",
    },
    kubeadm_ignore_preflight_errors: {
      kind: listOf(kind("a check's name", (value) => word.parse(value).toLowerCase())),
      doc: "Checks to waive, kubeadm's and kubekeel's matching ones.",
    },
    dns_domain: { kind: dnsName, usedBy: "nodes", unset: "`cluster_name`", doc: "The domain of Services and pods." },
  },
);

export const hosts = rows(
  { scope: "host", usedBy: "all" },
  {
    ip: { kind: hostAddress, unset: "the default route's address", doc: "What the host's services listen on." },
    access_ip: { kind: hostAddress, unset: "`ip`", doc: "What other hosts dial." },
    bin_dir: { kind: path, default: "/usr/local/bin", doc: "Where programs are installed." },
    etcd_config_dir: { kind: path, default: "/etc/ssl/etcd", doc: "The parent of the default `etcd_cert_dir`." },
    etcd_cert_dir: { kind: ownDirectory, unset: "`ssl` in `etcd_config_dir`", doc: "etcd's certificates and keys." },
    http_proxy: { kind: orEmpty(proxyUrl), doc: "The proxy for the runtime and the package manager." },
    https_proxy: { kind: orEmpty(proxyUrl), doc: "The same for https." },
    no_proxy: {
      kind: orEmpty(proxyExceptions),
      unset: "the cluster's addresses, subnets and domain",
      doc: "What is reached with no proxy.",
    },
    additional_no_proxy: { kind: proxyExceptions, doc: "More entries for `no_proxy`." },
    no_proxy_exclude_workers: {
      kind: boolean,
      scope: "cluster",
      default: false,
      doc: "Leaves workers out of `no_proxy`, so that adding one changes no other host.",
    },
  },
);
