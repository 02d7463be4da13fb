import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { KubekeelError } from "../../errors.ts";
import type { Environment } from "../proxy.ts";

interface LoginFile {
  readonly auths?: Readonly<Record<string, { readonly auth?: string }>>;
  readonly credHelpers?: Readonly<Record<string, string>>;
  readonly credsStore?: string;
}

/** What `docker login` or `podman login` has stored for the registry, as the value of an Authorization header. */
export async function storedLogin(host: string, env: Environment): Promise<string | undefined> {
  const isHub = /^(registry-1\.)?docker\.io$/.test(host);
  const hosts = isHub ? ["docker.io", "index.docker.io"] : [host];
  const isFor = (key: string): boolean => hosts.includes(key.replace(/^https?:\/\//, "").replace(/\/.*/, ""));

  for (const path of loginFiles(env)) {
    const { auths = {}, credHelpers = {}, credsStore } = await readLoginFile(path);
    const helper = Object.entries(credHelpers).find(([key]) => isFor(key))?.[1] ?? credsStore;
    const [key = isHub ? "https://index.docker.io/v1/" : host, entry] =
      Object.entries(auths).find(([one]) => isFor(one)) ?? [];
    const login = (helper && (await askHelper(helper, key, env))) || entry?.auth;
    if (login) return `Basic ${login}`;
  }
  return undefined;
}

function loginFiles({ REGISTRY_AUTH_FILE, XDG_RUNTIME_DIR, DOCKER_CONFIG, HOME }: Environment): readonly string[] {
  if (REGISTRY_AUTH_FILE) return [REGISTRY_AUTH_FILE];
  const ofDocker = DOCKER_CONFIG || (HOME && join(HOME, ".docker"));
  return [
    XDG_RUNTIME_DIR && join(XDG_RUNTIME_DIR, "containers/auth.json"),
    ofDocker && join(ofDocker, "config.json"),
  ].flatMap((path) => path || []);
}

async function readLoginFile(file: string): Promise<LoginFile> {
  const text = await readFile(file, "utf8").catch(() => "");
  try {
    return JSON.parse(text.trim() || "{}") ?? {};
  } catch {
    // The parser's message would quote the file.
    throw new KubekeelError({
      code: "file-unusable",
      at: { file },
      cause: "it is not JSON",
      fix: "correct or remove it",
    });
  }
}

/** A helper that is missing, or knows no login, leaves the registry to say whether one is needed. */
function askHelper(helper: string, server: string, env: Environment): Promise<string | undefined> {
  return new Promise((resolve) => {
    const child = execFile(`docker-credential-${helper}`, ["get"], { env, timeout: 60_000 }, (_, stdout) => {
      try {
        const { Username, Secret } = JSON.parse(stdout);
        resolve(Secret ? Buffer.from(`${Username}:${Secret}`).toString("base64") : undefined);
      } catch {
        resolve(undefined);
      }
    });
    child.stdin?.on("error", () => {}).end(server);
  });
}
