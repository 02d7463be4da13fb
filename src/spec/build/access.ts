import { isAtLeast } from "../../artifacts/versions.ts";
import type { Value } from "../../inventory/types.ts";
import { isWithin } from "../formats.ts";
import type { SettingsReader } from "../reader.ts";
import { oidc } from "../settings/security.ts";
import { need } from "./checks.ts";
import { apiServerConfig, configFile, type Part, webhookKubeconfig } from "./component.ts";
import type { Context } from "./context.ts";
import { foldStrings, present } from "./fold.ts";
import { needKubernetes } from "./versions.ts";

/** The kubelet probes these with no credentials, and would restart an API server that refuses it. */
const healthChecksOnly = { enabled: true, conditions: ["/healthz", "/livez", "/readyz"].map((path) => ({ path })) };

export function accessParts(context: Context): Part[] {
  return [authenticationPart(context), tokenWebhookPart(context.read), ...authorizationParts(context)];
}

function authenticationPart(context: Context): Part {
  const { read, versions } = context;
  const usesFile = read.get("kube_apiserver_use_authentication_config_file");
  const allowsAnonymous = read.get("kube_api_anonymous_auth");
  const usesOidcFlags = read.get("kube_oidc_auth");
  if (!usesFile && allowsAnonymous) return usesOidcFlags ? oidcPart(read) : {};

  if (usesOidcFlags) {
    const other = usesFile ? "kube_apiserver_use_authentication_config_file" : "kube_api_anonymous_auth";
    read.refuse(["kube_oidc_auth", other], {
      cause: `${other} needs an authentication file, which the API server does not take beside kube_oidc_auth's flags`,
      fix: "use kube_apiserver_use_authentication_config_file and kube_apiserver_authentication_config_jwt in place of kube_oidc_auth",
    });
  }
  if (usesFile)
    needKubernetes(context, "1.30", "kube_apiserver_use_authentication_config_file", "an authentication file");
  if (!allowsAnonymous) needKubernetes(context, "1.32", "kube_api_anonymous_auth", "closing all but the health checks");

  const own = usesFile ? read.get("kube_apiserver_authentication_config_anonymous") : undefined;
  const isClosed = own ? own.enabled === false : !allowsAnonymous;
  return configFile(apiServerConfig, "authentication-config", "authentication.yaml", {
    apiVersion: `apiserver.config.k8s.io/${isAtLeast(versions.kubernetes, "1.34") ? "v1" : "v1beta1"}`,
    kind: "AuthenticationConfiguration",
    ...present({
      jwt: usesFile ? read.get("kube_apiserver_authentication_config_jwt") : undefined,
      anonymous: isClosed ? healthChecksOnly : own,
    }),
  });
}

function oidcPart(read: SettingsReader): Part {
  need(read, "kube_oidc_auth", ["kube_oidc_url", "kube_oidc_client_id"]);
  const args = foldStrings(read, oidc);
  const encodedCa = read.get("kube_oidc_ca_cert");
  if (encodedCa !== undefined) {
    const path = `${apiServerConfig.hostPath}/oidc-ca.crt`;
    const files = [{ path, content: Buffer.from(encodedCa, "base64").toString() }];
    return { args: { ...args, "oidc-ca-file": path }, files, volumes: [apiServerConfig] };
  }

  const caFile = read.get("kube_oidc_ca_file");
  const mounted = [read.get("kube_cert_dir"), ...(read.get("apiserver_extra_volumes") ?? []).map((v) => v.mountPath)];
  if (caFile === undefined || mounted.some((directory) => isWithin(caFile, directory))) return { args };
  return {
    args,
    volumes: [{ name: "oidc-ca", hostPath: caFile, mountPath: caFile, readOnly: true, pathType: "File" }],
  };
}

function tokenWebhookPart(read: SettingsReader): Part {
  if (!read.get("kube_webhook_token_auth")) return {};
  need(read, "kube_webhook_token_auth", ["kube_webhook_token_auth_url"]);
  const cluster = present({
    server: read.get("kube_webhook_token_auth_url"),
    "certificate-authority-data": read.get("kube_webhook_token_auth_ca_data"),
    "insecure-skip-tls-verify": read.get("kube_webhook_token_auth_url_skip_tls_verify"),
  });
  const flag = "authentication-token-webhook-config-file";
  return configFile(apiServerConfig, flag, "token-webhook.yaml", webhookKubeconfig(cluster));
}

function authorizationParts(context: Context): Part[] {
  const { read } = context;
  if (read.get("kube_apiserver_use_authorization_config_file")) return [authorizationFilePart(context)];

  const modes = read.get("authorization_modes");
  const usesWebhook = read.get("kube_webhook_authorization") ?? false;
  if (modes) needNodeAndRbac(read, "authorization_modes", modes);
  if (usesWebhook !== (modes?.includes("Webhook") ?? false)) {
    read.refuse(["kube_webhook_authorization", "authorization_modes"], {
      cause: "kube_webhook_authorization and `Webhook` in authorization_modes work only together",
      fix: "set both, or neither",
    });
  }
  const parts: Part[] = modes ? [{ args: { "authorization-mode": modes.join(",") } }] : [];
  if (!usesWebhook) return parts;

  need(read, "kube_webhook_authorization", ["kube_webhook_authorization_url"]);
  const cluster = present({
    server: read.get("kube_webhook_authorization_url"),
    "insecure-skip-tls-verify": read.get("kube_webhook_authorization_url_skip_tls_verify"),
  });
  const flag = "authorization-webhook-config-file";
  return [...parts, configFile(apiServerConfig, flag, "authorization-webhook.yaml", webhookKubeconfig(cluster))];
}

function authorizationFilePart(context: Context): Part {
  const { read, versions } = context;
  needKubernetes(context, "1.30", "kube_apiserver_use_authorization_config_file", "an authorization file");
  const authorizers = read.get("kube_apiserver_authorization_config_authorizers") ?? [
    { type: "Node", name: "node" },
    { type: "RBAC", name: "rbac" },
  ];
  const types = authorizers.map(({ type }) => type);
  needNodeAndRbac(read, "kube_apiserver_authorization_config_authorizers", types);
  return configFile(apiServerConfig, "authorization-config", "authorization.yaml", {
    apiVersion: `apiserver.config.k8s.io/${isAtLeast(versions.kubernetes, "1.32") ? "v1" : "v1beta1"}`,
    kind: "AuthorizationConfiguration",
    authorizers,
  });
}

function needNodeAndRbac(
  read: SettingsReader,
  name: "authorization_modes" | "kube_apiserver_authorization_config_authorizers",
  modes: readonly (Value | undefined)[],
): void {
  if (modes.includes("Node") && modes.includes("RBAC")) return;
  read.refuse([name], {
    code: "setting-unsupported",
    cause: `${name} lacks Node or RBAC, and a kubeadm cluster needs both`,
    fix: "add them",
  });
}
