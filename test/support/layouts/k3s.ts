// k3s as other tools leave it on a host: the same paths, units and places for each setting, in words of our own.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Variables } from "../../../src/inventory/types.ts";
import type { K3sLab } from "../k3s/lab.ts";

export interface NodeWish {
  readonly role: "server" | "agent";
  readonly token: string;
  /** The URL to join through. */
  readonly server?: string;
  readonly founds?: boolean;
  /** As the inventory has them: one line, for systemd or a shell to split. */
  readonly args?: string;
  readonly config?: Variables;
  readonly environment?: Readonly<Record<string, string>>;
}

export interface K3sFiles {
  readonly unit: string;
  readonly files: Readonly<Record<string, string>>;
  /** The program has its release in its name, and `k3s` is a link. */
  readonly isVersioned?: boolean;
}

const configPath = "/etc/rancher/k3s/config.yaml";
const unitPath = (unit: string): string => `/etc/systemd/system/${unit}.service`;
const unitOf = ({ role }: NodeWish): string => (role === "server" ? "k3s" : "k3s-agent");
const words = (...parts: readonly unknown[]): string => parts.filter(Boolean).join(" ");
const ifAny = (path: string, config: Variables = {}) =>
  Object.keys(config).length > 0 ? { [path]: stringify(config, { version: "1.1" }) } : {};

function unitText(start: string, lines: readonly string[], type = "notify"): string {
  return `[Unit]
Description=Lightweight Kubernetes
Wants=network-online.target
After=network-online.target

[Service]
Type=${type}
${lines.join("\n")}
KillMode=process
Delegate=yes
# A comment.
LimitNOFILE=1048576
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStartPre=-/sbin/modprobe overlay
ExecStart=${start}

[Install]
WantedBy=multi-user.target
`;
}

const environmentFiles = (unit: string): readonly string[] =>
  ["/etc/default/%N", "/etc/sysconfig/%N", `${unitPath(unit)}.env`].map((path) => `EnvironmentFile=-${path}`);

function assignments(variables: Readonly<Record<string, unknown>>, quote = ""): string {
  const given = Object.entries(variables).filter(([, value]) => value);
  return given.map(([name, value]) => `${name}=${quote}${value}${quote}\n`).join("");
}

/** One quoted argument to a continued line. */
function installed(wish: NodeWish, args: string, environment: string, config?: Variables): K3sFiles {
  const unit = unitOf(wish);
  const quoted = args
    .split(" ")
    .filter(Boolean)
    .map((word) => `\t'${word}' \\\n`);
  const start = `/usr/local/bin/k3s \\\n    ${wish.role} \\\n${quoted.join("")}`;
  const files = { [unitPath(unit)]: unitText(start, environmentFiles(unit)), [`${unitPath(unit)}.env`]: environment };
  return { unit, files: { ...files, ...ifAny(configPath, config) } };
}

export const k3sLayouts = {
  "install.sh"(wish: NodeWish): K3sFiles {
    const { token, server, founds, args = "", config, environment } = wish;
    const variables = { K3S_TOKEN: token, K3S_URL: server, K3S_CLUSTER_INIT: founds, ...environment };
    return installed(wish, args, assignments(variables, "'"), config);
  },

  /** It has no environment file, so an agent's token is an argument. */
  "k3s-ansible of 2020"({ role, token, server, founds, args, config }: NodeWish): K3sFiles {
    const unit = role === "server" ? "k3s" : "k3s-node";
    const own = role === "server" && "--data-dir /var/lib/rancher/k3s";
    const start = words(
      `/usr/local/bin/k3s ${role}`,
      own,
      server && `--server ${server}`,
      founds && "--cluster-init",
      `--token ${token}`,
      args,
    );
    return { unit, files: { [unitPath(unit)]: unitText(start, []), ...ifAny(configPath, config) } };
  },

  "k3s-ansible 1.0"(wish: NodeWish): K3sFiles {
    const { role, token, server, founds, args, config, environment } = wish;
    const unit = unitOf(wish);
    const start = words(
      `/usr/local/bin/k3s ${role}`,
      founds && "--cluster-init",
      "--data-dir /var/lib/rancher/k3s",
      server && `--server ${server}`,
      args,
    );
    const files = {
      [unitPath(unit)]: unitText(start, environmentFiles(unit)),
      [`${unitPath(unit)}.env`]: assignments({ ...environment, K3S_TOKEN: token }),
    };
    return { unit, files: { ...files, ...ifAny(configPath, config) } };
  },

  "k3s-ansible of 2026"(wish: NodeWish): K3sFiles {
    const { role, token, server, founds, args = "", config, environment } = wish;
    if (role === "agent")
      return installed(
        wish,
        words("--server", server, args),
        assignments({ ...environment, K3S_TOKEN: token }),
        config,
      );
    const generated = { token, ...(founds && { "cluster-init": true }), ...(server && { server }) };
    return installed(wish, args, assignments({ ...environment }), { ...generated, ...config });
  },

  "ansible-role-k3s"({ role, token, server, founds, args, config, environment = {} }: NodeWish): K3sFiles {
    const tokenPath = "/etc/rancher/k3s/cluster-token";
    const start = words(
      `/usr/local/bin/k3s ${role}`,
      server && `--server ${server}`,
      `--config ${configPath} --token-file ${tokenPath}`,
      args,
    );
    const lines = Object.entries(environment).map(([name, value]) => `Environment=${name}="${value}"`);
    const files = {
      [unitPath("k3s")]: unitText(start, lines, role === "server" ? "notify" : "exec"),
      [tokenPath]: `${token}\n`,
      [configPath]: `---\n\n${founds ? "cluster-init: true\n" : ""}${ifAny(configPath, config)[configPath] ?? ""}`,
    };
    return { unit: "k3s", files, isVersioned: true };
  },
};

export type K3sTool = keyof typeof k3sLayouts;

/** Installs the lab's oldest release with its images, and starts it. */
export async function installK3s(lab: K3sLab, host: string, { unit, files, isVersioned }: K3sFiles): Promise<void> {
  const [release] = lab.releases;
  const [arch, name] = process.arch === "arm64" ? ["arm64", "k3s-arm64"] : ["amd64", "k3s"];
  const download = (file: string) =>
    readFile(join(lab.mirror, "github.com/k3s-io/k3s/releases/download", release, file));
  const program = isVersioned ? `/usr/local/bin/k3s-${release}` : "/usr/local/bin/k3s";
  const links = isVersioned ? `for link in k3s kubectl; do ln -s ${program} $link; done` : "ln -s k3s kubectl";
  await lab.exec(host, `install /dev/stdin ${program}; cd /usr/local/bin; ${links}`, await download(name));

  const dataDir = /^data-dir: (.+)$/m.exec(files[configPath] ?? "")?.[1] ?? "/var/lib/rancher/k3s";
  const images = `k3s-airgap-images-${arch}.tar.zst`;
  await lab.exec(host, `install -D -m 644 /dev/stdin ${dataDir}/agent/images/${images}`, await download(images));
  for (const [path, text] of Object.entries(files)) {
    await lab.exec(host, `install -D -m ${/(env|token)$/.test(path) ? 600 : 644} /dev/stdin ${path}`, text);
  }
  // etcd may refuse a server that comes right after another, and systemd then starts it again.
  await lab.exec(
    host,
    `systemctl enable --quiet ${unit}; timeout 300 sh -c 'until systemctl start ${unit}; do sleep 1; done'`,
  );
}
