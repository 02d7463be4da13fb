import { dirname } from "node:path/posix";
import {
  authorityKey,
  describeSetting,
  filesOf,
  mapOf,
  notUnderstood,
  type Reader,
  type Recognised,
} from "../engine/recognition.ts";
import type { Process } from "../host/processes.ts";
import type { MemberLayout, PairPaths } from "../host/record.ts";
import { parseCertificate } from "../pki/parse.ts";
import { allows, whyUnusable } from "../pki/verdict.ts";
import type { Strings } from "../spec/cluster.ts";
import { pairPaths, unitNames } from "./layout.ts";
import { runningSettings } from "./running-settings.ts";

export interface RecognisedMember extends Recognised {
  /** Absent if it is not understood. A file that it does without has an empty path. */
  readonly layout?: MemberLayout;
  readonly settings: Strings;
  readonly process: Process;
}

const tlsFiles = [
  ...["trusted-ca-file", "cert-file", "key-file"],
  ...["peer-trusted-ca-file", "peer-cert-file", "peer-key-file"],
] as const;

type TlsPaths = Partial<Record<(typeof tlsFiles)[number], string>>;

/** Nothing for an etcd that only passes requests on. */
export function recogniseMember(reader: Reader, process: Process, now: number): readonly RecognisedMember[] {
  const settings = runningSettings(reader, process);
  if (/^(gateway|grpc-proxy)$/.test(process.args[0] ?? "") || (settings?.proxy ?? "off") !== "off") return [];
  const name = settings?.name ?? "default";
  const summary = `etcd, the member ${name}, ${describeSetting(process)}`;
  const refused = (cause: string) => [{ summary, process, settings: {}, problems: [notUnderstood(reader, cause)] }];
  if (!settings) return refused("etcd runs with a configuration file that is gone, or is no YAML");

  const { dialled, advertised, peer } = urlsOf(settings);
  if (!dialled || !peer)
    return refused(`the member ${name} has no URL for TCP over IPv4, for its clients or its peers`);
  const isPlain = (url: URL): boolean => url.protocol === "http:";
  const { paths, problems } = filesOf(reader, process, settings, isPlain(dialled) ? [] : tlsFiles);
  const authorityFile = paths["trusted-ca-file"] ?? paths["peer-trusted-ca-file"];
  if (
    !isPlain(dialled) &&
    !(settings["cert-file"] && (settings["trusted-ca-file"] ?? settings["peer-trusted-ca-file"]))
  )
    return refused(`the member ${name} serves TLS and names no CA, so it cannot be told from an impostor`);

  const dataDir = process.onHost(settings["data-dir"] ?? `${name}.etcd`) ?? "";
  const cluster = [name, dataDir].some((word) => word.endsWith("-events")) ? "events" : "main";
  const server = { certificate: paths["cert-file"] ?? "", key: paths["key-file"] ?? "" };
  const { admin, others } = clientPairs(reader, paths, authorityFile, now);
  const layout: MemberLayout = {
    cluster,
    name,
    unit: process.unit ?? unitNames[cluster],
    environmentFile: process.environmentFiles[0] ?? "",
    dataDir,
    address: dialled.hostname,
    accessAddress: (advertised ?? dialled).hostname,
    clientPort: portOf(dialled),
    peerPort: portOf(peer),
    authorityFile: authorityFile ?? "",
    server,
    admin: admin ?? server,
    ...(isPlain(dialled) && { plaintext: true }),
  };
  const files = mapOf([
    ["ca.pem", reader.text(authorityFile)],
    ["ca-key.pem", authorityKey(reader, authorityFile)],
  ]);
  const certificates = mapOf([
    ...others.map(({ certificate }) => [certificate, "etcd-admin"] as const),
    [paths["peer-cert-file"], "etcd-peer"],
    [paths["cert-file"], "etcd-member"],
    [paths["peer-trusted-ca-file"], "etcd-peer-ca"],
    [authorityFile, "etcd-ca"],
  ]);
  return [
    {
      summary: `${summary}, at ${dialled.origin}, with its data in ${dataDir || "its container"}`,
      layout,
      settings,
      process,
      certificates,
      secrets: [{ group: "etcd", folder: dirname(layout.authorityFile), needed: [], files }],
      problems,
    },
  ];
}

/** `dialled` is where its own host reaches it, under a name that its certificate is likely to have. */
function urlsOf(settings: Strings): Partial<Record<"dialled" | "advertised" | "peer", URL>> {
  const list = (name: string, usual: number): readonly URL[] =>
    (settings[name] ?? `http://localhost:${usual}`)
      .split(",")
      .flatMap((text) => (/^\s*https?:/.test(text) && URL.canParse(text) ? [new URL(text)] : []));
  const isIpv4OrName = ({ hostname }: URL): boolean => !hostname.startsWith("[");
  const [advertised] = list("advertise-client-urls", 2379).filter(isIpv4OrName);
  const rank = ({ hostname }: URL): number =>
    hostname === advertised?.hostname ? 0 : /^(127\.|localhost$)/.test(hostname) ? 2 : 1;
  const [dialled] = list("listen-client-urls", 2379)
    .map((url) => {
      const isEverywhere = url.hostname === "0.0.0.0" || url.hostname === "[::]";
      return isEverywhere ? new URL(`${url.protocol}//${advertised?.hostname ?? "127.0.0.1"}:${portOf(url)}`) : url;
    })
    .filter(isIpv4OrName)
    .sort((a, b) => rank(a) - rank(b));
  return { dialled, advertised, peer: list("listen-peer-urls", 2380)[0] };
}

function portOf({ port, protocol }: URL): number {
  return Number(port) || (protocol === "https:" ? 443 : 80);
}

/** Kubespray's and kubeadm's pairs for operators come first. A server's own is often not good for a client. */
function clientPairs(
  reader: Reader,
  paths: TlsPaths,
  authorityFile: string | undefined,
  now: number,
): { readonly admin?: PairPaths; readonly others: readonly PairPaths[] } {
  if (!paths["cert-file"]) return { others: [] };
  const folder = dirname(paths["cert-file"]);
  const others = [
    pairPaths(folder, `admin-${reader.host}`),
    { certificate: `${folder}/healthcheck-client.crt`, key: `${folder}/healthcheck-client.key` },
  ];
  const own = (["peer-", ""] as const).map((side) => ({
    certificate: paths[`${side}cert-file`] ?? "",
    key: paths[`${side}key-file`] ?? "",
  }));
  const authority = { label: "the CA", certificate: reader.text(authorityFile) ?? "" };
  const [admin] = [...others, ...own].filter((pair) => {
    const found = { certificate: reader.text(pair.certificate), key: reader.text(pair.key) };
    return !whyUnusable(found, authority, now) && allows(parseCertificate(found.certificate), "client");
  });
  return { admin, others };
}
