import { posix } from "node:path";
import type { Value, Variables } from "../../inventory/types.ts";
import type { SettingsReader } from "../reader.ts";
import { need } from "./checks.ts";
import { apiServerConfig, configFile, directoryVolume, type Part, webhookKubeconfig } from "./component.ts";
import { toStrings } from "./fold.ts";

/** The first rule that fits a request counts. */
const defaultRules: readonly Value[] = [
  { level: "None", nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"] },
  {
    level: "None",
    resources: [
      { group: "", resources: ["events"] },
      { group: "events.k8s.io", resources: ["events"] },
    ],
  },
  // Heartbeats and leader election.
  {
    level: "None",
    namespaces: ["kube-node-lease", "kube-system"],
    verbs: ["get", "update"],
    resources: [{ group: "coordination.k8s.io", resources: ["leases"] }],
  },
  // Their bodies are credentials.
  {
    level: "Metadata",
    resources: [
      { group: "", resources: ["secrets", "configmaps", "serviceaccounts/token"] },
      { group: "authentication.k8s.io", resources: ["tokenreviews"] },
    ],
  },
  { level: "RequestResponse", verbs: ["create", "update", "patch", "delete", "deletecollection"] },
  { level: "Metadata" },
];

export function auditParts(read: SettingsReader): Part[] {
  const sinks = [
    ...(read.get("kubernetes_audit") ? [logPart(read)] : []),
    ...(read.get("kubernetes_audit_webhook") ? webhookParts(read) : []),
  ];
  return sinks.length > 0 ? [policyPart(read), ...sinks] : [];
}

function policyPart(read: SettingsReader): Part {
  const { dir, base } = posix.parse(read.get("audit_policy_file"));
  if (["/", "/etc", "/etc/kubernetes"].includes(dir)) {
    read.refuse(["audit_policy_file"], {
      code: "setting-invalid",
      cause: `audit_policy_file is in ${dir}, which would be mounted over the API server's own`,
      fix: "put it in a directory of its own",
    });
  }
  const custom = read.get("audit_policy_custom_rules") ?? [];
  const rules: Variables =
    custom.length > 0 ? { rules: custom } : { omitStages: ["RequestReceived"], rules: defaultRules };
  const policy = { apiVersion: "audit.k8s.io/v1", kind: "Policy", ...rules };
  return configFile(directoryVolume("audit-policy", dir), "audit-policy-file", base, policy);
}

function logPart(read: SettingsReader): Part {
  const path = read.get("audit_log_path");
  if (path === "-") return { args: { "audit-log-path": path } };

  const args = toStrings({
    "audit-log-path": path,
    "audit-log-maxage": read.get("audit_log_maxage"),
    "audit-log-maxbackup": read.get("audit_log_maxbackups"),
    "audit-log-maxsize": read.get("audit_log_maxsize"),
  });
  const volume = directoryVolume("audit-logs", read.get("audit_log_hostpath"));
  return { args, volumes: [{ ...volume, mountPath: posix.dirname(path), readOnly: false }] };
}

function webhookParts(read: SettingsReader): Part[] {
  need(read, "kubernetes_audit_webhook", ["audit_webhook_server_url"]);
  const cluster = {
    server: read.get("audit_webhook_server_url") ?? "",
    ...read.get("audit_webhook_server_extra_args"),
  };
  const mode = read.get("audit_webhook_mode");
  const batches = mode === "batch" && {
    "audit-webhook-batch-max-size": read.get("audit_webhook_batch_max_size"),
    "audit-webhook-batch-max-wait": read.get("audit_webhook_batch_max_wait"),
  };
  return [
    configFile(apiServerConfig, "audit-webhook-config-file", "audit-webhook.yaml", webhookKubeconfig(cluster)),
    { args: toStrings({ "audit-webhook-mode": mode, ...batches }) },
  ];
}
