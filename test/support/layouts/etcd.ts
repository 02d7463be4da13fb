// etcd as other tools leave it on a host. Of kubekeel, this uses only the lab.

import { execFileSync } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { buildOnce, type Recipe } from "../../../src/lab/cache.ts";
import { mirrorHelpers } from "../../../src/lab/mirror-helpers.ts";
import { labCache } from "../../../src/lab/request.ts";
import type { TestLab } from "../lab.ts";

const version = "3.4.23";
const image = `quay.io/coreos/etcd:v${version}`;

const debianPackages: Recipe = {
  name: "etcd-packages",
  title: "Debian's packages of etcd",
  script: `export out
mmdebstrap --quiet --variant=extract --include=etcd-server,etcd-client \\
  --extract-hook='cd "$1/var/cache/apt/archives" && cp etcd-*.deb adduser_*.deb "$out"' bookworm root "$debian"`,
};

export const legacyReleases = ["3.2.21", "3.3.15"];

const legacyEtcd: Recipe = {
  name: "etcd-legacy",
  title: "conda-forge's old releases of etcd",
  script: `${mirrorHelpers}
for version in ${legacyReleases.join(" ")}; do
  from_conda "$version" "etcd=$version"
  release=etcd-v$version-linux-$arch
  install -D -t "$release" "$version"/bin/etcd{,ctl}
  tar -cz "$release" | publish "github.com/etcd-io/etcd/releases/download/v$version/$release.tar.gz"
done`,
};

/** The lab, with a mirror that has those releases too. */
export async function withLegacyReleases(lab: TestLab): Promise<TestLab> {
  const built = await buildOnce(legacyEtcd, labCache(undefined, process.env), { env: process.env });
  const mirror = join(lab.scratch, "mirror");
  for (const tree of [lab.mirror, `${built}/files`]) execFileSync("cp", ["-RLsT", tree, mirror]);
  return { ...lab, mirror };
}

/** The mirror has one release of each. */
export async function fromGithub(lab: TestLab, project: string): Promise<Buffer> {
  const folder = join(lab.mirror, "github.com", project, "releases/download");
  const [version] = await readdir(folder);
  const [name] = (await readdir(join(folder, version))).filter((one) => !one.endsWith(".sha256"));
  return readFile(join(folder, version, name));
}

export async function installPrograms(lab: TestLab, host: string, folder: string, release = version) {
  const name = `etcd-v${release}-linux-${process.arch === "arm64" ? "arm64" : "amd64"}.tar.gz`;
  const archive = await readFile(join(lab.mirror, `github.com/etcd-io/etcd/releases/download/v${release}`, name));
  await lab.exec(host, `mkdir -p ${folder}; tar -xz -C ${folder} --strip-components=1`, archive);
}

async function loadImage(lab: TestLab, host: string) {
  await lab.exec(host, "podman load --quiet", await readFile(join(lab.mirror, `images/etcd_v${version}.tar`)));
}

/** Runs the script on the first host, with `issue CA CA_KEY FILE KEY CN USAGES`, and copies the folder to the others. */
export async function makeCertificates(lab: TestLab, hosts: readonly string[], folder: string, script: string) {
  const names = ["IP:127.0.0.1", ...hosts.flatMap((host) => [`DNS:${host}`, `IP:${lab.host(host).address}`])];
  const functions = `request() { openssl req -x509 -newkey rsa:2048 -nodes "$@" 2>/dev/null; }
issue() {
  request -CA "$1" -CAkey "$2" -out "$3" -keyout "$4" -subj "/CN=$5" -days 1825 -addext basicConstraints=CA:false \\
    -addext "extendedKeyUsage=$6" -addext subjectAltName=${names.join()}
}`;
  const [first, ...others] = hosts;
  await lab.exec(first, `${functions}\nmkdir -p ${folder}; cd ${folder}\n${script}`);
  const packed = await lab.exec(first, `tar -c -C ${folder} . | base64`);
  for (const host of others) await lab.exec(host, `mkdir -p ${folder}; base64 -d | tar -x -C ${folder}`, packed);
}

export function memberVariables(
  lab: TestLab,
  hosts: readonly string[],
  host: string,
  nameOf: (host: string) => string,
  scheme = "https",
  [client, peer] = [2379, 2380],
) {
  const url = (one: string, port: number) => `${scheme}://${lab.host(one).address}:${port}`;
  return {
    NAME: nameOf(host),
    LISTEN_CLIENT_URLS: url(host, client),
    ADVERTISE_CLIENT_URLS: url(host, client),
    LISTEN_PEER_URLS: url(host, peer),
    INITIAL_ADVERTISE_PEER_URLS: url(host, peer),
    INITIAL_CLUSTER: hosts.map((one) => `${nameOf(one)}=${url(one, peer)}`).join(),
    INITIAL_CLUSTER_STATE: "new",
  };
}

export function writeVariables(lab: TestLab, host: string, path: string, variables: object) {
  const lines = Object.entries(variables).map(([name, value]) => `ETCD_${name}=${value}\n`);
  return lab.exec(host, `cat >${path}`, lines.join(""));
}

export function startUnit(lab: TestLab, host: string, unit: string, service: string, folder = "/etc/systemd/system") {
  const text = `[Service]\n${service}\nRestart=always\n[Install]\nWantedBy=multi-user.target\n`;
  return lab.exec(host, `cat >${folder}/${unit}.service; systemctl enable --quiet --now ${unit}`, text);
}

const inPodman = "podman run --rm --net=host --cgroups no-conmon --ulimit host --pull never";

/** Both clusters, that for events on its old ports, as services or behind the shell wrappers of containers. */
export async function kubespray(lab: TestLab, hosts: readonly string[], type: "host" | "container") {
  const ssl = "/etc/ssl/etcd/ssl";
  await makeCertificates(
    lab,
    hosts,
    ssl,
    `request -subj /CN=etcd-ca -days 36500 -out ca.pem -keyout ca-key.pem
for pair in {member,admin}-{${hosts.join()},}; do
  [[ $pair == *- ]] || issue ca.pem ca-key.pem $pair.pem $pair-key.pem etcd-$pair serverAuth,clientAuth
done`,
  );
  const setUp = async (host: string) => {
    const files = {
      TRUSTED_CA_FILE: `${ssl}/ca.pem`,
      CERT_FILE: `${ssl}/member-${host}.pem`,
      KEY_FILE: `${ssl}/member-${host}-key.pem`,
      CLIENT_CERT_AUTH: true,
    };
    const tls = {
      ...files,
      ...Object.fromEntries(Object.entries(files).map(([name, value]) => [`PEER_${name}`, value])),
      PROXY: "off",
      HEARTBEAT_INTERVAL: 100,
      ELECTION_TIMEOUT: 1500,
      MAX_TXN_OPS: 321,
    };
    const nameOf = (one: string) => `etcd${hosts.indexOf(one) + 1}`;
    const main = memberVariables(lab, hosts, host, nameOf);
    const events = memberVariables(lab, hosts, host, (one) => `${nameOf(one)}-events`, "https", [2381, 2382]);
    await Promise.all([installPrograms(lab, host, "/usr/local/bin"), loadImage(lab, host)]);
    await writeVariables(lab, host, "/etc/etcd.env", {
      ...main,
      ...tls,
      LISTEN_CLIENT_URLS: `${main.LISTEN_CLIENT_URLS},https://127.0.0.1:2379`,
      DATA_DIR: "/var/lib/etcd",
      QUOTA_BACKEND_BYTES: 4294967296,
    });
    await writeVariables(lab, host, "/etc/etcd-events.env", { ...events, ...tls, DATA_DIR: "/var/lib/etcd-events" });
    for (const unit of ["etcd", "etcd-events"]) {
      const variables = `EnvironmentFile=-/etc/${unit}.env`;
      if (type === "host") {
        await startUnit(lab, host, unit, `Type=notify\nUser=root\nNice=3\n${variables}\nExecStart=/usr/local/bin/etcd`);
        continue;
      }
      // The wrapper's own process is called etcd too, and has all its variables.
      const name = nameOf(host) + unit.slice("etcd".length);
      const mounts = `-v ${ssl}:${ssl}:ro -v /var/lib/${unit}:/var/lib/${unit}`;
      const wrapper = `#!/bin/bash\n${inPodman} --name=${name} --env-file=/etc/${unit}.env ${mounts} ${image} etcd "$@"\nexit\n`;
      await lab.exec(host, `mkdir /var/lib/${unit}; install /dev/stdin /usr/local/bin/${unit}`, wrapper);
      await startUnit(
        lab,
        host,
        unit,
        `${variables}\nExecStart=/usr/local/bin/${unit}\nExecStop=/usr/bin/podman stop ${name}`,
      );
    }
  };
  await Promise.all(hosts.map(setUp));
}

/** Only the first host has the CA's key, nothing listens on loopback, and a server's certificate is no client's. */
export async function openshift(lab: TestLab, hosts: readonly string[], type: "container" | "package" | "system") {
  await makeCertificates(
    lab,
    hosts,
    "/etc/etcd",
    `mkdir ca; request -subj /CN=etcd-signer@1500000000 -days 1825 -out ca/ca.crt -keyout ca/ca.key; cp ca/ca.crt .
issue ca.crt ca/ca.key server.crt server.key server serverAuth
issue ca.crt ca/ca.key peer.crt peer.key peer serverAuth,clientAuth`,
  );
  const setUp = async (host: string) => {
    await lab.exec(host, `mkdir /var/lib/etcd; ${host === hosts[0] ? "" : "rm -r /etc/etcd/ca"}`);
    await writeVariables(lab, host, "/etc/etcd/etcd.conf", {
      ...memberVariables(lab, hosts, host, (one) => `${one}.example.com`),
      DATA_DIR: "/var/lib/etcd/",
      MAX_TXN_OPS: 321,
      ...{ TRUSTED_CA_FILE: "/etc/etcd/ca.crt", CERT_FILE: "/etc/etcd/server.crt", KEY_FILE: "/etc/etcd/server.key" },
      ...{
        PEER_TRUSTED_CA_FILE: "/etc/etcd/ca.crt",
        PEER_CERT_FILE: "/etc/etcd/peer.crt",
        PEER_KEY_FILE: "/etc/etcd/peer.key",
      },
    });
    if (type === "package") {
      await installPrograms(lab, host, "/usr/bin", legacyReleases[0]);
      await lab.exec(host, "useradd --system etcd; chown etcd: /var/lib/etcd /etc/etcd/*.*; chmod 600 /etc/etcd/*.*");
      const start = `/bin/bash -c "GOMAXPROCS=$(nproc) /usr/bin/etcd --name=\\"\${ETCD_NAME}\\" --data-dir=\\"\${ETCD_DATA_DIR}\\""`;
      const service = `Type=notify\nWorkingDirectory=/var/lib/etcd/\nEnvironmentFile=-/etc/etcd/etcd.conf\nUser=etcd\nExecStart=${start}`;
      return startUnit(lab, host, "etcd", service, "/usr/lib/systemd/system");
    }
    await Promise.all([installPrograms(lab, host, "/opt/etcd"), loadImage(lab, host)]);
    if (type === "system") return systemContainer(lab, host);
    const run = `${inPodman} --name etcd_container -v /var/lib/etcd/:/var/lib/etcd/ -v /etc/etcd:/etc/etcd:ro --env-file=/etc/etcd/etcd.conf ${image} etcd`;
    await startUnit(
      lab,
      host,
      "etcd_container",
      `EnvironmentFile=/etc/etcd/etcd.conf\nExecStart=/usr/bin/${run}\nExecStop=/usr/bin/podman stop etcd_container`,
    );
    await lab.exec(host, "systemctl mask --quiet etcd");
  };
  await Promise.all(hosts.map(setUp));
}

/** runc runs an unpacked image. The unit knows none of its variables, and its paths are not the host's. */
async function systemContainer(lab: TestLab, host: string) {
  const bundle = "/var/lib/containers/atomic/etcd.0";
  await lab.exec(host, "install /dev/stdin /usr/bin/runc", await fromGithub(lab, "opencontainers/runc"));
  const variables = await lab.exec(host, "cat /etc/etcd/etcd.conf");
  const bind = (source: string, destination: string) => ({ type: "bind", source, destination, options: ["rbind"] });
  const configuration = {
    ociVersion: "1.0.0",
    root: { path: "rootfs" },
    process: { args: ["etcd"], cwd: "/", env: ["PATH=/usr/local/bin", ...variables.split("\n")] },
    mounts: [
      { type: "proc", source: "proc", destination: "/proc" },
      bind("/etc/etcd", "/etc/etcd"),
      bind("/var/lib/etcd/etcd.etcd", "/var/lib/etcd"),
    ],
    linux: { namespaces: [{ type: "mount" }, { type: "pid" }] },
  };
  await lab.exec(
    host,
    `mkdir -p ${bundle}/rootfs /var/lib/etcd/etcd.etcd; cat >${bundle}/config.json
podman export $(podman create --pull never ${image} etcd) | tar -x -C ${bundle}/rootfs`,
    JSON.stringify(configuration),
  );
  const service = `WorkingDirectory=${bundle}\nExecStart=/usr/bin/runc --systemd-cgroup run 'etcd'\nExecStop=/usr/bin/runc --systemd-cgroup kill 'etcd'`;
  await startUnit(lab, host, "etcd", service);
}

/** Debian's packages of etcd 3.4, with no TLS. The last member has a YAML file instead. */
export async function debianPackage(lab: TestLab, hosts: readonly string[], more: object = {}) {
  const packages = await buildOnce(debianPackages, labCache(undefined, process.env), { env: process.env });
  const setUp = async (host: string) => {
    for (const name of await readdir(packages))
      await lab.exec(host, `cat >/root/${name}`, await readFile(join(packages, name)));
    const variables = {
      ...memberVariables(lab, hosts, host, (one) => one, "http"),
      LISTEN_CLIENT_URLS: "http://0.0.0.0:2379",
      DATA_DIR: "/var/lib/etcd/default",
      MAX_TXN_OPS: 321,
      ...more,
    };
    if (hosts.length > 1 && host === hosts.at(-1)) {
      const lines = Object.entries(variables).map(
        ([name, value]) => `${name.toLowerCase().replaceAll("_", "-")}: ${value}\n`,
      );
      await lab.exec(
        host,
        "cat >/etc/etcd.yml; echo 'DAEMON_ARGS=--config-file /etc/etcd.yml' >/etc/default/etcd",
        lines.join(""),
      );
    } else await writeVariables(lab, host, "/etc/default/etcd", variables);
    await lab.exec(host, "dpkg --install --force-confold /root/*.deb 2>&1; systemctl start etcd");
  };
  await Promise.all(hosts.map(setUp));
}
