import { setTimeout as sleep } from "node:timers/promises";
import type { Critical } from "./agreement.ts";
import { type Certificates, encryptionFile } from "./certificates.ts";
import type { Datastore } from "./datastore.ts";
import { type Api, apiAt, fetchText } from "./https.ts";
import type { Machine } from "./machine.ts";
import { launch, release } from "./process.ts";

/** No pod runs, and no controller manager: these shorten the start, or would wait for what never comes. */
const lightweight = {
  "enable-priority-and-fairness": false,
  "watch-cache": false,
  profiling: false,
  "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
};

interface Parts {
  readonly machine: Machine;
  readonly certificates: Certificates;
  readonly critical: Critical;
  readonly datastore: Datastore;
  readonly port: number;
}

/** A real kube-apiserver on loopback, behind the supervisor. Resolves when it is ready. */
export async function startApiServer({
  machine,
  certificates,
  critical,
  datastore,
  port,
}: Parts): Promise<{ api: Api; stop(): Promise<void> }> {
  const tls = (file: string): string => certificates.path(file);
  const flags = {
    ...lightweight,
    ...datastore.apiFlags,
    "bind-address": "127.0.0.1",
    "secure-port": port,
    "advertise-address": machine.settings.text("advertise-address") || machine.address,
    "allow-privileged": true,
    "anonymous-auth": false,
    "authorization-mode": "Node,RBAC",
    "enable-admission-plugins": "NodeRestriction",
    "client-ca-file": tls("client-ca.crt"),
    "tls-cert-file": tls("serving-kube-apiserver.crt"),
    "tls-private-key-file": tls("serving-kube-apiserver.key"),
    "requestheader-client-ca-file": tls("request-header-ca.crt"),
    "requestheader-allowed-names": "system:auth-proxy",
    "requestheader-username-headers": "X-Remote-User",
    "requestheader-group-headers": "X-Remote-Group",
    "service-account-issuer": `https://kubernetes.default.svc.${critical["cluster-domain"]}`,
    "service-account-key-file": tls("service.key"),
    "service-account-signing-key-file": tls("service.key"),
    ...(machine.settings.isOn("secrets-encryption") && { "encryption-provider-config": tls(encryptionFile) }),
    "service-cluster-ip-range": critical["service-cidr"] ?? "",
  };
  const extra = machine.settings.list("kube-apiserver-arg");
  const stop = launch(`${release.replace(/\+.*/, "")}/kube-apiserver`, { flags, extra, stopSignal: "SIGKILL" });

  const server = `https://127.0.0.1:${port}`;
  const credentials = certificates.credentials("client-supervisor", "server-ca");
  while (!(await fetchText(`${server}/readyz`, credentials).catch(() => false))) await sleep(200);
  return { api: apiAt(server, credentials), stop };
}
