import { certificateName, hostAddress, port } from "../addresses.ts";
import { duration, imageRepository, imageTag, ownDirectory, url, word } from "../formats.ts";
import { boolean, integer, listOf, mapOf, matching, oneOf, text } from "../kinds.ts";
import { rows } from "./setting.ts";

export const memberName = matching("a name of letters, digits and ._-", /^\w[\w.-]{0,252}$/);

export const etcd = rows(
  { scope: "host", usedBy: "members" },
  {
    etcd_deployment_type: {
      kind: oneOf(["host", "containerd", "podman", "docker", "kubeadm"], "any other"),
      unset: "host",
      doc: "Whether the member's unit runs etcd itself, or in a container. `kubeadm`, a static pod, is only for adopted clusters.",
    },
    etcd_image: {
      kind: matching("an image with a tag or digest", /^[a-z0-9][\w.:/-]*(:\w[\w.-]{0,127}|@sha256:[\da-f]{64})$/),
      aliases: ["osm_etcd_image"],
      unset: "`etcd_image_repo` and `etcd_image_tag`",
      doc: "That container's image. It must hold the etcd of `etcd_version`.",
    },
    etcd_image_repo: { kind: imageRepository, unset: "`coreos/etcd` in `quay_image_repo`", doc: "Its name." },
    etcd_image_tag: { kind: imageTag, unset: "`v` and `etcd_version`", doc: "Its tag." },
    etcd_url_scheme: { kind: oneOf(["https"], ["http"]), doc: "Clients always use TLS." },
    etcd_peer_url_scheme: { kind: oneOf(["https"], ["http"]), doc: "Members always use TLS." },
    etcd_member_name: {
      kind: memberName,
      aliases: ["etcd_hostname"],
      unset: "the host's name",
      doc: "The member's name, with `-events` added in that cluster.",
    },
    etcd_address: {
      kind: hostAddress,
      aliases: ["etcd_ip", "openshift_ip"],
      unset: "`ip`",
      doc: "What the member listens on.",
    },
    etcd_access_address: {
      kind: hostAddress,
      unset: "`access_ip`, else `etcd_address`",
      doc: "What the member advertises.",
    },
    etcd_client_port: { kind: port, scope: "cluster", default: 2379, doc: "The port for clients." },
    etcd_peer_port: { kind: port, scope: "cluster", default: 2380, doc: "The port between members." },
    etcd_data_dir: { kind: ownDirectory, default: "/var/lib/etcd", doc: "The member's data. A change moves it." },
    etcd_events_cluster_enabled: {
      kind: boolean,
      scope: "cluster",
      usedBy: "all",
      default: false,
      doc: "Builds a second cluster, and stores Events in it.",
    },
    etcd_events_cluster_setup: {
      kind: boolean,
      scope: "cluster",
      usedBy: "all",
      default: false,
      doc: "Builds that cluster without using it.",
    },
    etcd_events_client_port: { kind: port, scope: "cluster", default: 2383, doc: "That cluster's port for clients." },
    etcd_events_peer_port: { kind: port, scope: "cluster", default: 2382, doc: "And between its members." },
    etcd_events_data_dir: { kind: ownDirectory, default: "/var/lib/etcd-events", doc: "That cluster's data." },
    etcd_cert_alt_names: {
      kind: listOf(certificateName),
      scope: "cluster",
      unset: "`etcd` and its names as a Service in `kube-system`",
      doc: "More names for the members' certificates.",
    },
    etcd_cert_alt_ips: { kind: listOf(certificateName), scope: "cluster", doc: "More addresses for them." },
    certificates_duration: {
      kind: integer(1, 365_000),
      aliases: ["etcd_ca_default_days"],
      scope: "cluster",
      default: 36_500,
      doc: "How many days etcd's certificates last.",
    },
    etcd_metrics_port: { kind: port, doc: "Serves the main cluster's metrics over plain HTTP." },
    etcd_listen_metrics_urls: { kind: listOf(url), doc: "The same, as whole URLs." },
    etcd_experimental_initial_corrupt_check: {
      kind: boolean,
      default: true,
      doc: "Compares a member's data with its peers' before it serves.",
    },
    etcd_experimental_watch_progress_notify_interval: {
      kind: duration,
      default: "5s",
      doc: "How often an idle watch is told the revision.",
    },
    etcd_extra_vars: {
      kind: mapOf(matching("an ETCD_ variable", /^ETCD_[A-Z0-9_]+$/), text),
      doc: "More tuning. It may not name the member, its URLs, its TLS files or bootstrap flags.",
    },
  },
);

export const etcdTuning = rows(
  { scope: "host", usedBy: "members" },
  {
    etcd_heartbeat_interval: { kind: integer(1), default: 250, sets: "ETCD_HEARTBEAT_INTERVAL", doc: "Milliseconds." },
    etcd_election_timeout: {
      kind: integer(1, 50_000),
      default: 5000,
      sets: "ETCD_ELECTION_TIMEOUT",
      doc: "Milliseconds; five heartbeats or more.",
    },
    etcd_snapshot_count: {
      kind: integer(1),
      default: 100_000,
      sets: "ETCD_SNAPSHOT_COUNT",
      doc: "Writes between snapshots of the log.",
    },
    etcd_compaction_retention: {
      kind: matching("hours, or a duration such as 30m", /^(\d+|(\d+[hms])+)$/),
      default: "8",
      sets: "ETCD_AUTO_COMPACTION_RETENTION",
      doc: "How much history is kept.",
    },
    etcd_quota_backend_bytes: {
      kind: integer(0),
      default: 2_147_483_648,
      sets: "ETCD_QUOTA_BACKEND_BYTES",
      doc: "The largest database.",
    },
    etcd_max_request_bytes: { kind: integer(1), sets: "ETCD_MAX_REQUEST_BYTES", doc: "The largest request." },
    etcd_max_snapshots: { kind: integer(0), sets: "ETCD_MAX_SNAPSHOTS", doc: "Log snapshots to keep." },
    etcd_max_wals: { kind: integer(0), sets: "ETCD_MAX_WALS", doc: "Log files to keep." },
    etcd_metrics: { kind: oneOf(["basic", "extensive"]), sets: "ETCD_METRICS", doc: "The detail of metrics." },
    etcd_log_level: {
      kind: oneOf(["debug", "info", "warn", "error", "panic", "fatal"]),
      sets: "ETCD_LOG_LEVEL",
      doc: "The detail of logs.",
    },
    etcd_tls_cipher_suites: {
      kind: listOf(word),
      aliases: ["etcd_cipher_suites"],
      sets: "ETCD_CIPHER_SUITES",
      doc: "The allowed cipher suites.",
    },
  },
);
