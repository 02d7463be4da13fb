import { ipv4, subnet } from "../addresses.ts";
import { duration, featureGates, word } from "../formats.ts";
import { boolean, integer, kind, listOf, matching, oneOf } from "../kinds.ts";
import { rows } from "./setting.ts";

const listener = matching("an IPv4 address and a port", /^\d{1,3}(\.\d{1,3}){3}(:\d{1,5})?$/);
const nodePortRange = kind("a subnet or `primary`", (value) => (value === "primary" ? value : subnet.parse(value)));

export const kubeProxy = rows(
  { scope: "cluster", usedBy: "control-plane" },
  {
    kube_proxy_remove: { kind: boolean, default: false, doc: "Leaves kube-proxy out." },
    kube_proxy_mode: {
      kind: oneOf(["ipvs", "iptables", "nftables"]),
      usedBy: "nodes",
      default: "ipvs",
      sets: "mode",
      doc: "How Services are routed.",
    },
    kube_proxy_feature_gates: { kind: featureGates, unset: "`kube_feature_gates`", doc: "kube-proxy's feature gates." },
    kube_proxy_masquerade_all: { kind: boolean, doc: "Masquerades all traffic to Services, in any mode." },
    kube_proxy_masquerade_bit: { kind: integer(0, 31), doc: "The bit of the packet mark for that." },
    kube_proxy_sync_period: { kind: duration, doc: "The longest time between refreshes of the rules." },
    kube_proxy_min_sync_period: { kind: duration, doc: "The shortest." },
    kube_proxy_bind_address: { kind: ipv4, sets: "bindAddress", doc: "Overrides its idea of the node's address." },
    kube_proxy_healthz_bind_address: { kind: listener, sets: "healthzBindAddress", doc: "Serves health." },
    kube_proxy_metrics_bind_address: { kind: listener, sets: "metricsBindAddress", doc: "Serves metrics." },
    kube_proxy_enable_profiling: { kind: boolean, sets: "enableProfiling", doc: "Serves profiles." },
    kube_proxy_nodeport_addresses: {
      kind: listOf(nodePortRange),
      aliases: ["kube_proxy_nodeport_addresses_cidr"],
      sets: "nodePortAddresses",
      doc: "Where node ports answer.",
    },
    kube_proxy_oom_score_adj: { kind: integer(-1000, 1000), sets: "oomScoreAdj", doc: "Its OOM score." },
    kube_proxy_config_sync_period: { kind: duration, sets: "configSyncPeriod", doc: "How often it rereads the API." },
    kube_proxy_client_qps: { kind: integer(1), sets: "clientConnection.qps", doc: "API requests a second." },
    kube_proxy_client_burst: { kind: integer(1), sets: "clientConnection.burst", doc: "API requests at once." },
    kube_proxy_conntrack_max_per_core: {
      kind: integer(0),
      sets: "conntrack.maxPerCore",
      doc: "Tracked connections for each core; 0 leaves the kernel's limit.",
    },
    kube_proxy_conntrack_min: { kind: integer(0), sets: "conntrack.min", doc: "The least that limit may be." },
    kube_proxy_conntrack_tcp_established_timeout: {
      kind: duration,
      sets: "conntrack.tcpEstablishedTimeout",
      doc: "How long an idle connection is tracked.",
    },
    kube_proxy_conntrack_tcp_close_wait_timeout: {
      kind: duration,
      sets: "conntrack.tcpCloseWaitTimeout",
      doc: "How long a half-closed one is.",
    },
    kube_proxy_scheduler: { kind: word, sets: "ipvs.scheduler", doc: "How IPVS picks a pod." },
    kube_proxy_strict_arp: { kind: boolean, sets: "ipvs.strictARP", doc: "MetalLB needs it with IPVS." },
    kube_proxy_exclude_cidrs: { kind: listOf(subnet), sets: "ipvs.excludeCIDRs", doc: "IPVS rules to leave alone." },
    kube_proxy_tcp_timeout: { kind: duration, sets: "ipvs.tcpTimeout", doc: "For idle TCP sessions." },
    kube_proxy_tcp_fin_timeout: { kind: duration, sets: "ipvs.tcpFinTimeout", doc: "For closing ones." },
    kube_proxy_udp_timeout: { kind: duration, sets: "ipvs.udpTimeout", doc: "For UDP." },
  },
);
