import { randomBytes } from "node:crypto";
import { chmodSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { joinAsNode } from "./agent.ts";
import { addressIn, type Critical, criticalSettings, requireAgreement } from "./agreement.ts";
import { startApiServer } from "./api-server.ts";
import { loadShared, loadSharedLocally, shareThrough } from "./bootstrap.ts";
import { Certificates, type SharedFiles } from "./certificates.ts";
import { resetCluster, resetFlag } from "./cluster-reset.ts";
import { runControllers } from "./controllers.ts";
import { chooseDatastore, migrateFromSqlite, outsideEtcd, startSqlite } from "./datastore.ts";
import { type Supervisor, trustServer } from "./https.ts";
import { type Machine, readIfThere, secretOf, write } from "./machine.ts";
import { deployManifests } from "./manifests.ts";
import { EmbeddedMember } from "./member.ts";
import { failing, log, messageOf, notifyReady } from "./process.ts";
import { ensureEncryption, passwordLines } from "./rotations.ts";
import { listen, type Server } from "./supervisor.ts";
import { formatToken, parseToken } from "./token.ts";

const unsupported = ["disable-apiserver", "disable-etcd", "rootless", "with-node-id"];

export async function runServer(machine: Machine): Promise<void> {
  const { settings, dataDir } = machine;
  const lacking = unsupported.find((flag) => settings.isOn(flag));
  if (lacking) throw new Error(`the stand-in cannot do --${lacking}`);

  const critical = criticalSettings(settings);
  const certificates = new Certificates(join(dataDir, "server/tls"));
  if (settings.isOn("cluster-reset")) {
    await resetCluster(machine, certificates, serverNames(machine, critical));
    writeTokens({ machine, certificates, passwords: await choosePasswords(machine) });
    process.exit(0);
  }
  rmSync(resetFlag(machine), { force: true });
  const choice = chooseDatastore(machine);
  const passwords = await choosePasswords(machine);
  const port = Number(settings.text("https-listen-port") || 6443);

  const unmanaged = choice === "outside" ? outsideEtcd(machine) : choice === "sqlite" && (await startSqlite(machine));
  const joined = choice === "join" && (await approach(machine, critical, passwords.node));
  if (joined) certificates.reconcile(JSON.parse(await joined("/v1-k3s/server-bootstrap")));
  if (unmanaged) certificates.reconcile((await loadShared(unmanaged.client, passwords.server).catch(() => {})) ?? {});
  if (choice === "resume") certificates.reconcile(await sharedOnResuming(machine, passwords.server));
  if (settings.isOn("secrets-encryption")) ensureEncryption(certificates);
  const own = await certificates.shared();
  certificates.reconcile(unmanaged ? await shareThrough(unmanaged.client, own, passwords.server) : own);
  await certificates.ensureLeaves(serverNames(machine, critical));

  const datastore = unmanaged || new EmbeddedMember(machine, certificates);
  const member = datastore instanceof EmbeddedMember ? datastore : undefined;
  const server: Server = {
    machine,
    certificates,
    critical,
    passwords,
    port,
    member,
    store: datastore.client,
    storeKey: passwords.server,
  };
  await listen(server);
  writeTokens(server);
  const kubeconfig = writeKubeconfig(server);

  if (member) {
    await (joined ? member.join(joined) : member.start());
    if (choice === "found") await migrateFromSqlite(machine, member);
    await shareThrough(member.client, await certificates.shared(), passwords.server);
  }
  const parts = { machine, certificates, critical, datastore, port: port + 1 };
  let running = await startApiServer(parts);
  server.api = running.api;
  server.restartApi = async () => {
    await running.stop();
    running = await startApiServer(parts);
  };
  log("info", "k3s is up and running");
  notifyReady();

  deployManifests(machine, kubeconfig);
  runControllers(server, server.api);
  if (!settings.isOn("disable-agent")) await joinAsNode(machine, passwords.node, (work) => work(localUrl(server)));
}

async function choosePasswords({ dataDir, settings, token }: Machine): Promise<Server["passwords"]> {
  const kept = readIfThere(join(dataDir, "server/token"))?.trim();
  const server = parseToken(token || kept || randomBytes(16).toString("hex")).password;

  return { server, node: parseToken((await secretOf(settings, "agent-token")) || server).password };
}

/** From the server that it once joined through, and else from its own data. */
async function sharedOnResuming(machine: Machine, password: string): Promise<SharedFiles> {
  const url = machine.settings.text("server");
  const ask = async () =>
    JSON.parse(await (await trustServer(url, machine.token, "server"))("/v1-k3s/server-bootstrap"));
  const complain = (error: unknown) => log("warning", `Unable to reconcile with remote datastore: ${messageOf(error)}`);
  return (url && (await ask().catch(complain))) || ((await loadSharedLocally(machine, password)) ?? {});
}

/** The settings are fetched as an agent would, so a server that joins needs the agents' token too. */
async function approach({ settings, token }: Machine, critical: Critical, agentToken: string): Promise<Supervisor> {
  const url = settings.text("server");
  const supervisor = await trustServer(url, token, "server").catch(failing("failed to validate token"));
  await trustServer(url, agentToken, "node")
    .then(async (asNode) => requireAgreement(critical, JSON.parse(await asNode("/v1-k3s/config"))))
    .catch(failing("failed to validate server configuration"));
  return supervisor;
}

function serverNames({ name, address, settings }: Machine, critical: Critical): string[] {
  return [
    ...["localhost", "127.0.0.1", "::1", name, address, addressIn(critical["service-cidr"] ?? "", 1)],
    ...["kubernetes", "kubernetes.default", "kubernetes.default.svc"],
    `kubernetes.default.svc.${critical["cluster-domain"]}`,
    ...["tls-san", "node-ip", "node-external-ip", "advertise-address", "bind-address"].flatMap(settings.items),
  ];
}

function localUrl({ machine, port }: Server): string {
  return `https://${machine.settings.text("bind-address").replace(/^0\.0\.0\.0$/, "") || "127.0.0.1"}:${port}`;
}

function writeTokens({
  machine,
  certificates,
  passwords,
}: Pick<Server, "machine" | "certificates" | "passwords">): void {
  const path = (file: string): string => join(machine.dataDir, "server", file);
  const line = (user: "server" | "node") =>
    `${formatToken(certificates.read("server-ca.crt"), user, passwords[user])}\n`;
  if (readIfThere(path("cred/passwd")) !== passwordLines(passwords))
    write(path("cred/passwd"), passwordLines(passwords));
  write(path("token"), line("server"));
  for (const link of ["node-token", "agent-token"]) {
    rmSync(path(link), { force: true });
    symlinkSync(path("token"), path(link));
  }
  if (passwords.node !== passwords.server) write(path("agent-token"), line("node"));
}

function writeKubeconfig(server: Server): string {
  const { settings } = server.machine;
  const { ca = "", cert = "", key = "" } = server.certificates.credentials("client-admin", "server-ca");
  const name = "default";
  const kubeconfig = {
    apiVersion: "v1",
    clusters: [{ cluster: { "certificate-authority-data": btoa(ca), server: localUrl(server) }, name }],
    contexts: [{ context: { cluster: name, user: name }, name }],
    "current-context": name,
    kind: "Config",
    users: [{ name, user: { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) } }],
  };
  const path = settings.text("write-kubeconfig") || "/etc/rancher/k3s/k3s.yaml";
  write(path, stringify(kubeconfig, { lineWidth: 0, indentSeq: false }));
  chmodSync(path, Number.parseInt(settings.text("write-kubeconfig-mode") || "600", 8));
  return path;
}
