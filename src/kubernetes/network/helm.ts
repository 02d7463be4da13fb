import { execFile } from "node:child_process";
import { createReadStream } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { createGunzip } from "node:zlib";
import { unpackTar } from "modern-tar/fs";
import { type Download, helmDownload } from "../../artifacts/catalogue.ts";
import type { Store } from "../../artifacts/store.ts";
import { KubekeelError } from "../../errors.ts";

export interface HelmRelease {
  readonly chart: Download;
  readonly name: string;
  readonly namespace: string;
  readonly kubernetesVersion: string;
  /** Each is laid over those before. */
  readonly values: readonly object[];
}

const limits = { timeout: 120_000, maxBuffer: 64 * 1024 * 1024 };

/** Lends `use` a function that runs `helm template`, with none of the user's own Helm or kubectl settings. */
export async function withHelmTemplate<T>(
  release: HelmRelease,
  store: Store,
  use: (render: () => Promise<string>) => Promise<T>,
): Promise<T> {
  const [helm, chart] = await Promise.all([store.fetch(helmDownload(process)), store.fetch(release.chart)]);
  const home = await mkdtemp(join(tmpdir(), "kubekeel-helm-")).catch(refuseScratch);
  try {
    await unpackHelm(helm.path, home);
    const args = ["template", release.name, chart.path, "--include-crds", "--skip-tests"];
    args.push(`--namespace=${release.namespace}`, `--kube-version=${release.kubernetesVersion}`);
    for (const [index, values] of release.values.entries()) {
      await writeFile(join(home, `${index}.json`), JSON.stringify(values), { mode: 0o600 }).catch(refuseScratch);
      args.push(`--values=${index}.json`);
    }
    return await use(() => runHelm(home, args, release));
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

async function unpackHelm(archive: string, home: string): Promise<void> {
  const program = unpackTar(home, { strip: 1, fmode: 0o700, filter: ({ name }) => /(^|\/)helm$/.test(name) });
  await pipeline(createReadStream(archive), createGunzip(), program).catch((error) =>
    error.code === "ENOSPC" ? refuseScratch(error) : refuseHelm(`${archive} cannot be unpacked: ${error.message}`),
  );
}

async function runHelm(home: string, args: readonly string[], { chart, values }: HelmRelease): Promise<string> {
  try {
    const options = { ...limits, cwd: home, env: { HOME: home } };
    return (await promisify(execFile)(join(home, "helm"), args, options)).stdout;
  } catch (error) {
    const { code, stderr = "" } = error as { code?: string | number; stderr?: string };
    if (code === "EACCES") refuseScratch({ code });
    if (!stderr.includes("Error: ")) refuseHelm(`helm does not run on this machine (${code ?? "killed"})`);
    throw new KubekeelError({
      code: "setting-invalid",
      cause: `helm cannot render the chart of ${chart.name}`,
      fix: "correct the plugin's Helm values or its version in the inventory",
      details: withoutSecrets(stderr, values)
        .split("\n")
        .filter((line) => line.trim() !== "" && !line.includes("--debug")),
    });
  }
}

/** A chart may quote the value that it rejects. */
function withoutSecrets(text: string, values: object): string {
  return Object.entries(values).reduce((shown, [name, value]) => {
    if (typeof value === "object" && value !== null) return withoutSecrets(shown, value);
    const isSecret = /key|secret|password|token/i.test(name) && typeof value === "string" && value !== "";
    return isSecret ? shown.replaceAll(value, "[hidden]") : shown;
  }, text);
}

function refuseHelm(cause: string): never {
  throw new KubekeelError({ code: "artifact-invalid", cause, fix: "check that the mirror holds Helm's own archive" });
}

function refuseScratch({ code }: { code?: string }): never {
  throw new KubekeelError({
    code: code === "ENOSPC" ? "disk-full" : "usage",
    cause: `helm cannot be unpacked and run in ${tmpdir()} (${code})`,
    fix: "set TMPDIR to a directory that has 100 MB free and lets programs run",
  });
}
