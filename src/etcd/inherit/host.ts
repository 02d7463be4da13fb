import { basename, dirname } from "node:path/posix";
import { isAtLeast } from "../../artifacts/versions.ts";
import { cannotAdopt, type Legacy } from "../../engine/legacy.ts";
import { authorityKeyPaths, filesOf, type Reader } from "../../engine/recognition.ts";
import { flagsOf, type Process } from "../../host/processes.ts";
import { marks } from "../../host/record.ts";
import { unitPath } from "../../host/unit-file.ts";
import type { Variables } from "../../inventory/types.ts";
import { expiryOf, namesOf, parseCertificate } from "../../pki/parse.ts";
import { dayMs } from "../../pki/verdict.ts";
import type { EtcdInheritance } from "../../spec/inheritance/etcd.ts";
import { unitNames } from "../layout.ts";
import { inheritMember, type MemberLegacy, type RunningMember } from "./member.ts";

/** For programs that must replace neither a package's nor a wrapper script, nor hide them in anyone's PATH. */
const ownProgramDir = "/usr/local/lib/kubekeel";

/** What a host keeps of its members, and of its API server's way to etcd. Pure. */
export function inheritEtcd(reader: Reader, running: readonly RunningMember[], apiServer: Process | undefined): Legacy {
  const refused = (...causes: readonly string[]): Legacy => ({
    settings: {},
    obstacles: causes.map((cause) => cannotAdopt(reader.host, cause)),
  });
  const outcomes = running.map((member) => inheritMember(reader, member));
  const members = outcomes.filter((one) => typeof one !== "string");
  if (members.length < outcomes.length) return refused(...outcomes.filter((one) => typeof one === "string"));
  const [main, events] = (["main", "events"] as const).map((name) =>
    members.find(({ running }) => running.layout.cluster === name),
  );
  const unlike = events && whyUnlike(main, events);
  if (unlike) return refused(unlike);

  const client = apiServer && clientOf(reader, apiServer);
  if (apiServer && !client) return refused("its API server reaches etcd without a client certificate");
  const authorityFiles = [
    ...members.flatMap(({ inherited: { environment } }) => [
      environment.ETCD_TRUSTED_CA_FILE,
      environment.ETCD_PEER_TRUSTED_CA_FILE,
    ]),
    client?.authorityFile,
  ].filter((path) => path !== undefined);
  const [authorityFile] = authorityFiles;
  const ofHost = {
    ...(authorityFile && { authority: authorityOf(reader, authorityFiles) }),
    ...(client && { client }),
  };
  const certDir: Variables =
    authorityFile && basename(authorityFile) === "ca.pem" ? { etcd_cert_dir: dirname(authorityFile) } : {};
  if (!main) return { settings: certDir, etcd: { ...ofHost, members: {} } };

  const { programDir, mark } = programsOf(reader, main.running);
  const { repository, image } = imageOf(main);
  const differing = Object.entries(events?.tuning ?? {}).filter(([name, value]) => main.tuning[name] !== value);
  const metrics = JSON.stringify(main.settings.etcd_listen_metrics_urls);
  return {
    settings: {
      ...certDir,
      ...settingsOf(reader, main, events),
      etcd_image_repo: repository ?? null,
      // The other settings say all that runs, so whatever the inventory adds with these is a change.
      etcd_extra_vars: null,
      ...(image && { etcd_image: null, etcd_image_tag: null }),
      etcd_metrics_port: Number(/"http:[^"]*:(\d+)"/.exec(metrics)?.[1]) || null,
    },
    ownSettings: [
      "etcd_member_name",
      ...(/\/\/(?!127\.|0\.0\.0\.0|localhost)/.test(metrics) ? ["etcd_listen_metrics_urls"] : []),
    ],
    etcd: {
      ...ofHost,
      ...(main.running.layout.plaintext && { plaintext: true }),
      ...(image && { image }),
      programDir,
      members: {
        main: main.inherited,
        ...(events && { events: { ...events.inherited, tuning: Object.fromEntries(differing) } }),
      },
    },
    claims: members.map(({ inherited }) => unitPath(inherited.unit)),
    services: members.flatMap(({ inherited }) => (inherited.pod ? [] : [inherited.unit])),
    formed: members.map(({ running: { layout } }) => unitNames[layout.cluster]),
    marks: mark ? { [marks.program("etcd")]: mark } : {},
  };
}

/** The two members of a host share their settings and their programs. */
function whyUnlike(main: MemberLegacy | undefined, events: MemberLegacy): string | undefined {
  const { name } = events.running.layout;
  if (!main) return `${name} is for events, and the host has no main member`;
  if (name !== `${main.running.layout.name}-events`) return `${name} is not named after ${main.running.layout.name}`;
  const isAlike = main.starter.runtime === events.starter.runtime && main.running.version === events.running.version;
  return isAlike ? undefined : `${name} and ${main.running.layout.name} differ in their version or in how they are run`;
}

function settingsOf(reader: Reader, main: MemberLegacy, events: MemberLegacy | undefined): Variables {
  const { layout, version } = main.running;
  const directory = (path: string): string => path.replace(/\/+$/, "");
  const certificate = parseCertificate(reader.text(layout.server.certificate));
  return {
    ...main.settings,
    etcd_version: version,
    etcd_deployment_type: main.starter.runtime,
    etcd_member_name: layout.name,
    etcd_data_dir: directory(layout.dataDir),
    etcd_client_port: layout.clientPort,
    etcd_peer_port: layout.peerPort,
    etcd_events_cluster_setup: events !== undefined,
    ...(events && {
      etcd_events_data_dir: directory(events.running.layout.dataDir),
      etcd_events_client_port: events.running.layout.clientPort,
      etcd_events_peer_port: events.running.layout.peerPort,
    }),
    ...(certificate && {
      etcd_cert_alt_names: namesOf(certificate).filter((name) => /^etcd(\.kube-system.*)?$/.test(name)),
      certificates_duration: Math.max(
        1,
        Math.round((expiryOf(certificate) - Date.parse(certificate.validFrom)) / dayMs),
      ),
    }),
  };
}

function clientOf(reader: Reader, apiServer: Process): EtcdInheritance["client"] {
  const { paths } = filesOf(reader, apiServer, flagsOf(apiServer.args), [
    "etcd-cafile",
    "etcd-certfile",
    "etcd-keyfile",
  ]);
  const { "etcd-cafile": authorityFile, "etcd-certfile": certificate, "etcd-keyfile": key } = paths;
  return authorityFile && certificate && key ? { authorityFile, pair: { certificate, key } } : undefined;
}

/** OpenShift signs with a second copy of the certificate, beside the key. */
function authorityOf(reader: Reader, inUse: readonly string[]): EtcdInheritance["authority"] {
  const [first = ""] = inUse;
  const keys = authorityKeyPaths(reader, first);
  const beside = keys
    .map((key) => `${dirname(key)}/${basename(first)}`)
    .filter((path) => reader.text(path) === reader.text(first));
  return { certificates: [...new Set([...inUse, ...beside])], keys };
}

/** Programs that were unpacked by hand, or by Kubespray, become kubekeel's where they are. */
function programsOf(reader: Reader, { process, version }: RunningMember): { programDir: string; mark?: string } {
  const folder = dirname(process.executable);
  const isLoose =
    process.setting === "host" &&
    basename(process.executable) === "etcd" &&
    !/^\/(usr\/)?(s?bin|lib)|^\/snap\//.test(folder);
  const names = ["etcd", "etcdctl", ...(isAtLeast(version, "3.5") ? ["etcdutl"] : [])];
  const stamps = names.flatMap((name) => {
    const stat = isLoose ? reader.stat(`${folder}/${name}`) : undefined;
    return stat ? [`${stat.size} ${stat.modified} ${folder}/${name}\n`] : [];
  });
  return stamps.length === names.length
    ? { programDir: folder, mark: `${version}\n${stamps.join("")}` }
    : { programDir: ownProgramDir };
}

/** With a tag that does not tell its version, no other release could be named, and upstream's image takes its place. */
function imageOf({
  starter,
  running: { version },
}: MemberLegacy): Pick<EtcdInheritance, "image"> & { repository?: string } {
  const [, repository, tag] = /^([^@]+):([^:/@]+)(@.*)?$/.exec(starter.image ?? "") ?? [];
  return tag?.includes(version) ? { repository, image: { version, tag } } : {};
}
