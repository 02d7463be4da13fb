import { dialledName, ipv4, port, subnet } from "../addresses.ts";
import { interfaceName } from "../formats.ts";
import { boolean, freeMap, integer, kind, listOf, oneOf, orEmpty, record, text, toBoolean } from "../kinds.ts";
import { rows } from "./setting.ts";

const otherPlugins = ["weave", "canal", "contiv", "kube-ovn", "kube-router", "macvlan", "custom_cni", "cloud"];
const calicoMode = oneOf(["Always", "CrossSubnet", "Never"]);
const mtu = orEmpty(integer(0, 65_535));

const olderWords = new Map([
  ["strict", true],
  ["partial", false],
  ["probe", false],
  ["disabled", false],
]);
const proxyReplacement = kind(boolean.label, (value) => toBoolean(value) ?? olderWords.get(text.parse(value)));

export const network = rows(
  { scope: "cluster", usedBy: "nodes" },
  {
    kube_network_plugin: {
      kind: oneOf(["calico", "flannel", "cilium", "bridge", "cni", "none"], otherPlugins),
      default: "calico",
      doc: "`bridge` is for hosts on one link. With `cni` or `none` you install the network.",
    },
    kube_service_addresses: { kind: subnet, default: "10.233.0.0/18", doc: "The Services' subnet." },
    kube_pods_subnet: { kind: subnet, default: "10.233.64.0/18", doc: "The pods' subnet." },
    kube_network_node_prefix: { kind: integer(8, 30), default: 24, doc: "The prefix length of each node's share." },
    upstream_dns_servers: {
      kind: listOf(ipv4),
      usedBy: "control-plane",
      unset: "the host's resolvers",
      doc: "Where CoreDNS asks for other names.",
    },
    loadbalancer_apiserver: {
      kind: record({ address: dialledName }, { port }),
      doc: "An outside balancer of the API servers. It replaces the local one.",
    },
    apiserver_loadbalancer_domain_name: {
      kind: orEmpty(dialledName),
      unset: "its address",
      doc: "The name that clients dial it by.",
    },
    loadbalancer_apiserver_localhost: {
      kind: boolean,
      default: true,
      idleWhen: "loadbalancer_apiserver replaces the local balancer",
      doc: "Without an outside balancer, runs one on each worker.",
    },
    loadbalancer_apiserver_type: { kind: oneOf(["nginx", "haproxy"]), default: "nginx", doc: "The local balancer." },
    loadbalancer_apiserver_port: {
      kind: port,
      aliases: ["nginx_kube_apiserver_port"],
      unset: "`kube_apiserver_port`",
      doc: "Its port on the loopback address.",
    },
  },
);

export const plugins = rows(
  { scope: "cluster", usedBy: "nodes" },
  {
    calico_datastore: { kind: oneOf(["kdd", "etcd"]), default: "kdd", doc: "Where Calico keeps its state." },
    calico_vxlan_mode: {
      kind: calicoMode,
      unset: "`Always`, unless IP-in-IP is on or the backend is `bird`",
      doc: "When pods' packets are wrapped in VXLAN.",
    },
    calico_ipip_mode: { kind: calicoMode, aliases: ["ipip_mode"], default: "Never", doc: "When in IP-in-IP." },
    calico_network_backend: {
      kind: oneOf(["vxlan", "bird"], ["none", "gobgp"]),
      unset: "`vxlan` with VXLAN, else `bird`",
      doc: "It must fit the two modes.",
    },
    calico_pool_blocksize: { kind: integer(20, 32), default: 26, doc: "The prefix length of an address block." },
    nat_outgoing: { kind: boolean, default: true, doc: "Whether Calico masquerades traffic that leaves the pods." },
    calico_veth_mtu: { kind: mtu, aliases: ["calico_mtu"], unset: "detected", doc: "The pods' MTU." },
    flannel_backend_type: {
      kind: oneOf(["vxlan", "host-gw", "wireguard"], "any other"),
      default: "vxlan",
      doc: "How Flannel carries packets.",
    },
    flannel_interface: {
      kind: orEmpty(interfaceName),
      unset: "the one with the node's own address",
      doc: "The interface it uses.",
    },
    cilium_tunnel_mode: {
      kind: oneOf(["vxlan", "geneve", "disabled"]),
      default: "vxlan",
      doc: "How Cilium carries packets.",
    },
    cilium_kube_proxy_replacement: {
      kind: proxyReplacement,
      default: false,
      doc: "Whether Cilium does kube-proxy's work. `strict` is true.",
    },
    cilium_mtu: { kind: mtu, unset: "detected", doc: "The MTU of the network under Cilium." },
    cilium_extra_values: { kind: freeMap, secret: /key|secret|password|token/i, doc: "Values for Cilium's chart." },
  },
);
