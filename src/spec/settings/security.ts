import { parse } from "yaml";
import type { Value } from "../../inventory/types.ts";
import { duration, httpsUrl, ownDirectory, path, url, word } from "../formats.ts";
import {
  boolean,
  freeMap,
  integer,
  isList,
  kind,
  listOf,
  mapOf,
  matching,
  oneOf,
  orEmpty,
  record,
  text,
} from "../kinds.ts";
import { rows } from "./setting.ts";

const placement = { scope: "cluster", usedBy: "control-plane" } as const;
const optionalText = orEmpty(text);

export const access = rows(placement, {
  kube_token_auth: { kind: boolean, default: false, doc: "Makes a static token for each host, which the API accepts." },
  kube_token_dir: { kind: ownDirectory, default: "/etc/kubernetes/tokens", doc: "Where those tokens are kept." },
  kube_api_anonymous_auth: {
    kind: boolean,
    default: true,
    doc: "`false` leaves only the health checks open to anonymous requests. It needs Kubernetes 1.32.",
  },
  kube_oidc_auth: { kind: boolean, default: false, doc: "Accepts OpenID Connect tokens." },
  kube_apiserver_use_authentication_config_file: {
    kind: boolean,
    doc: "Uses the next two in place of the OIDC flags.",
  },
  kube_apiserver_authentication_config_jwt: {
    kind: listOf(freeMap),
    doc: "`jwt` of an `AuthenticationConfiguration`.",
  },
  kube_apiserver_authentication_config_anonymous: { kind: freeMap, doc: "Its `anonymous`." },
  kube_webhook_token_auth: { kind: boolean, doc: "Asks a webhook about bearer tokens." },
  kube_webhook_token_auth_url: { kind: url, doc: "That webhook." },
  kube_webhook_token_auth_ca_data: { kind: matching("base64", /^[A-Za-z0-9+/]+=*$/), doc: "Its CA." },
  kube_webhook_token_auth_url_skip_tls_verify: { kind: boolean, doc: "Trusts it unverified." },
  authorization_modes: {
    kind: listOf(oneOf(["Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"])),
    unset: "`Node`, `RBAC`",
    doc: "The authorizers, in order. Those two are needed.",
  },
  kube_webhook_authorization: { kind: boolean, doc: "Asks a webhook what is allowed." },
  kube_webhook_authorization_url: { kind: url, doc: "That webhook." },
  kube_webhook_authorization_url_skip_tls_verify: { kind: boolean, doc: "Trusts it unverified." },
  kube_apiserver_use_authorization_config_file: {
    kind: boolean,
    doc: "Uses the next in place of `authorization_modes`. It needs Kubernetes 1.30.",
  },
  kube_apiserver_authorization_config_authorizers: {
    kind: listOf(freeMap),
    unset: "`Node`, `RBAC`",
    doc: "`authorizers` of an `AuthorizationConfiguration`.",
  },
});

const encodedCertificate = kind("a PEM certificate in base64", (value) => {
  if (typeof value !== "string") return undefined;
  const decoded = Buffer.from(value, "base64").toString();
  return decoded.includes("-----BEGIN CERTIFICATE-----") ? value.replace(/\s/g, "") : undefined;
});

export const oidc = rows(placement, {
  kube_oidc_url: { kind: httpsUrl, sets: "--oidc-issuer-url", doc: "The issuer." },
  kube_oidc_client_id: { kind: optionalText, sets: "--oidc-client-id", doc: "The audience." },
  kube_oidc_ca_file: { kind: orEmpty(path), sets: "--oidc-ca-file", doc: "The issuer's CA, already on the hosts." },
  kube_oidc_ca_cert: { kind: orEmpty(encodedCertificate), doc: "That CA itself. It replaces `kube_oidc_ca_file`." },
  kube_oidc_username_claim: {
    kind: optionalText,
    sets: "--oidc-username-claim",
    doc: "The claim that names the user.",
  },
  kube_oidc_username_prefix: { kind: optionalText, sets: "--oidc-username-prefix", doc: "Put before that name." },
  kube_oidc_groups_claim: { kind: optionalText, sets: "--oidc-groups-claim", doc: "The claim that names the groups." },
  kube_oidc_groups_prefix: { kind: optionalText, sets: "--oidc-groups-prefix", doc: "Put before those names." },
});

export const encryption = rows(placement, {
  kube_encrypt_secret_data: { kind: boolean, default: false, doc: "Encrypts resources in etcd." },
  kube_encryption_algorithm: {
    kind: oneOf(["secretbox", "aescbc", "aesgcm"], ["kms"]),
    default: "secretbox",
    doc: "The cipher.",
  },
  kube_encryption_resources: {
    kind: listOf(matching("a resource", /^[a-z0-9.*-]+$/)),
    default: ["secrets"],
    doc: "What is encrypted.",
  },
  kube_encrypt_token: {
    kind: orEmpty(text),
    secret: true,
    generated: true,
    unset: "`kube_encrypt_token.creds` in `credentials_dir`, else a new key that only the hosts hold",
    doc: "The key: 32 bytes, or 16 or 24 for AES.",
  },
});

/** Kubespray takes the rules as YAML inside a string. */
const auditRules = kind<readonly Value[]>("a YAML list of audit rules", (value) => {
  try {
    const rules: Value = typeof value === "string" ? (parse(value, { logLevel: "error" }) ?? []) : value;
    return isList(rules) && rules.every((rule) => "level" in freeMap.parse(rule)) ? rules : undefined;
  } catch {
    return undefined;
  }
});

export const audit = rows(placement, {
  kubernetes_audit: { kind: boolean, default: false, doc: "Writes an audit log." },
  audit_log_path: {
    kind: kind("a path, or - for standard output", (value) => (value === "-" ? value : path.parse(value))),
    default: "/var/log/audit/kube-apiserver-audit.log",
    doc: "The log, as the pod sees it.",
  },
  audit_log_hostpath: { kind: path, default: "/var/log/kubernetes/audit", doc: "Its directory on the host." },
  audit_log_maxage: { kind: integer(0), default: 30, doc: "Days to keep." },
  audit_log_maxbackups: { kind: integer(0), default: 10, doc: "Files to keep." },
  audit_log_maxsize: { kind: integer(0), default: 100, doc: "Megabytes in a file." },
  audit_policy_file: {
    kind: path,
    default: "/etc/kubernetes/audit-policy/apiserver-audit-policy.yaml",
    doc: "Where the policy is written.",
  },
  audit_policy_custom_rules: {
    kind: auditRules,
    unset: "whole bodies of changes, metadata of secrets and reads, nothing of health checks and Events",
    doc: "The policy's rules.",
  },
  kubernetes_audit_webhook: { kind: boolean, doc: "Sends audit events to a webhook." },
  audit_webhook_server_url: { kind: url, doc: "That webhook." },
  audit_webhook_server_extra_args: { kind: freeMap, doc: "More fields of its kubeconfig's cluster." },
  audit_webhook_mode: { kind: oneOf(["batch", "blocking", "blocking-strict"]), default: "batch", doc: "How they go." },
  audit_webhook_batch_max_size: { kind: integer(1), default: 100, doc: "Events in a batch." },
  audit_webhook_batch_max_wait: { kind: duration, default: "1s", doc: "The longest wait for a full batch." },
});

const level = oneOf(["privileged", "baseline", "restricted"]);
const levelVersion = matching("`latest` or a minor such as v1.34", /^(latest|v1\.\d+)$/);
const rateLimit = record(
  { type: oneOf(["Server", "Namespace", "User", "SourceAndObject"]), qps: integer(1), burst: integer(1) },
  { cache_size: integer(1) },
);
const ownMinor = "the cluster's minor";

export const admission = rows(placement, {
  kube_apiserver_admission_control_config_file: { kind: boolean, doc: "Configures admission plugins from the rest." },
  kube_apiserver_admission_event_rate_limits: { kind: mapOf(word, rateLimit), doc: "For `EventRateLimit`." },
  kube_apiserver_admission_plugins_podnodeselector_default_node_selector: {
    kind: optionalText,
    doc: "For `PodNodeSelector`.",
  },
  kube_resource_quota_limited_resources: { kind: listOf(freeMap), doc: "For `ResourceQuota`." },
  kube_pod_security_use_default: {
    kind: boolean,
    idleWhen: "kube_apiserver_admission_control_config_file is off",
    doc: "Gives `PodSecurity` the defaults below.",
  },
  kube_pod_security_default_enforce: { kind: level, default: "baseline", doc: "The level that is enforced." },
  kube_pod_security_default_enforce_version: { kind: levelVersion, unset: ownMinor, doc: "Its version." },
  kube_pod_security_default_audit: { kind: level, default: "restricted", doc: "The level that is audited." },
  kube_pod_security_default_audit_version: { kind: levelVersion, unset: ownMinor, doc: "Its version." },
  kube_pod_security_default_warn: { kind: level, default: "restricted", doc: "The level that is warned of." },
  kube_pod_security_default_warn_version: { kind: levelVersion, unset: ownMinor, doc: "Its version." },
  kube_pod_security_exemptions_namespaces: { kind: listOf(word), default: ["kube-system"], doc: "Exempt namespaces." },
  kube_pod_security_exemptions_usernames: { kind: listOf(text), doc: "Exempt users." },
  kube_pod_security_exemptions_runtime_class_names: { kind: listOf(word), doc: "Exempt runtime classes." },
});
