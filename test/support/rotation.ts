import { expect } from "vitest";
import { certsRotateCa, type KubekeelError, type Plan } from "../../src/index.ts";
import { splitBundle } from "../../src/pki/bundle.ts";
import { recertify } from "../../src/pki/issue.ts";
import { isSignedBy, parseCertificate } from "../../src/pki/parse.ts";
import type { Options } from "./cluster.ts";
import type { TestLab } from "./lab.ts";

export const etcdDir = "/etc/ssl/etcd/ssl";
export const pki = "/etc/kubernetes/pki";

/** Rotates, and tells what was planned. */
export async function rotated(options: Options, more = {}): Promise<Plan[]> {
  const plans: Plan[] = [];
  const onEvent = (event) => {
    if (event.type === "planned") plans.push(event.plan);
    if (event.type === "finished") console.log(plans.at(-1).notes[0]?.split(":")[0], `${event.durationMs} ms`);
  };
  await certsRotateCa({ ...options, ...more, onEvent }).catch((error: KubekeelError) => {
    throw new Error(JSON.stringify([plans.at(-1)?.later, error.problems], null, 2), { cause: error });
  });
  return plans;
}

/**
 * Writes numbered keys from a host, to one server after another until one acknowledges. `write` is a command that is given
 * $server and $n. Being run anew each time, it reads its certificates anew.
 */
export async function startWriting(
  lab: TestLab,
  host: string,
  name: string,
  servers: readonly string[],
  write: string,
) {
  const addresses = servers.map((server) => lab.host(server).address).join(" ");
  const loop = `n=0; while :; do for server in ${addresses}; do
    while n=$((n + 1)); ${write} >/dev/null; do echo "$n $EPOCHSECONDS"; sleep 0.25; done
  done; sleep 0.1; done >>/run/${name}.written`;
  await lab.exec(host, `cat >/run/${name}.sh; systemd-run --quiet --unit ${name} bash /run/${name}.sh`, loop);
  await lab.exec(host, `until [[ -s /run/${name}.written ]]; do ((SECONDS < 60)); sleep 0.1; done`);

  /** Waits for one more write, stops, and expects each acknowledged number among those stored. */
  return async function finish(stored: () => Promise<string>) {
    const count = `$(wc -l </run/${name}.written)`;
    const lines = await lab.exec(
      host,
      `had=${count}; until ((${count} > had + 1)); do ((SECONDS < 60)); sleep 0.1; done; systemctl stop ${name}; cat /run/${name}.written`,
    );
    const writes = lines.split("\n").map((line) => line.split(" "));
    const numbers = new Set((await stored()).match(/\d+$/gm));
    expect(writes.filter(([number]) => !numbers.has(number))).toEqual([]);
    const pause = Math.max(...writes.slice(1).map(([, at], index) => Number(at) - Number(writes[index][1])));
    console.log(`${name}: ${writes.length} writes acknowledged, none lost; the longest pause was ${pause} s`);
  };
}

/** curl, with the host's own pair for etcd or with the copies in another folder. It trusts what the host trusts now. */
export function etcdCurl(host: string, folder = etcdDir): string {
  return `curl -sf -m 3 --cacert ${etcdDir}/ca.pem --cert ${folder}/node-${host}.pem --key ${folder}/node-${host}-key.pem`;
}

export function startWritingToEtcd(lab: TestLab, host: string, members: readonly string[]) {
  const put = `-d "{\\"key\\":\\"$(printf /written/$n | base64)\\"}" https://$server:2379/v3/kv/put`;
  return startWriting(lab, host, "etcd-writer", members, `${etcdCurl(host)} ${put}`);
}

/** Replaces every certificate that the hosts hold, in kubeconfigs too, with one that expires in `seconds`, and is otherwise the same. */
export async function expireCertificates(
  lab: TestLab,
  hosts: readonly string[],
  { authorities, seconds = -900 }: { authorities: boolean; seconds?: number },
) {
  const patterns = `${etcdDir}/*.pem ${pki}/*.{crt,key} /etc/kubernetes/*.conf /var/lib/kubelet/pki/kubelet-client-current.pem`;
  const dump = `for file in ${patterns}; do [[ ! -f $file ]] || echo "$(realpath $file) $(base64 -w0 $file)"; done | sort -u`;
  const held = await Promise.all(
    hosts.map(async (host) => {
      const entries = (await lab.exec(host, dump)).split("\n").map((line) => line.split(" "));
      return entries.map(([path, data]) => ({ path, text: atob(data) }));
    }),
  );
  const textOf = (wanted: string) => held.flat().find(({ path }) => path === wanted)?.text;
  const signers = held
    .flat()
    .filter(({ path }) => /ca\.(pem|crt)$/.test(path))
    .map(({ path, text }) => ({
      certificate: text,
      key: textOf(path.replace(".pem", "-key.pem").replace(".crt", ".key")),
    }));

  const made = new Map<string, Promise<string>>();
  async function expire(text: string): Promise<string> {
    const [block] = splitBundle(text);
    const certificate = parseCertificate(block);
    const signer = certificate && signers.find((one) => isSignedBy(certificate, parseCertificate(one.certificate)));
    if (!signer || (certificate.ca && !authorities)) return text;
    if (!made.has(block)) made.set(block, recertify(block, signer, seconds / 86_400));
    return text.replace(block, await made.get(block));
  }
  for (const [index, files] of held.entries()) {
    let script = "";
    for (const { path, text } of files) {
      let expired = await expire(text);
      for (const [, data] of text.matchAll(/-data: (\S+)/g))
        expired = expired.replace(data, btoa(await expire(atob(data))));
      if (expired !== text) script += `echo ${btoa(expired)} | base64 -d >${path}\n`;
    }
    await lab.exec(hosts[index], "bash -e; sync", script);
  }
}
