// A folder in which a host keeps large files during a run, each named by its SHA-256, and from which it serves its peers.

import { once } from "node:events";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { changing } from "./files.ts";
import { recordDir } from "./record.ts";
import { exporting } from "./system.ts";
import { feedStallMs, runFed, type Upload } from "./upload.ts";

export const depotDir = `${recordDir}/depot`;

export function depotPath(digest: string): string {
  return `${depotDir}/${digest}`;
}

/** Takes what `command` prints. Nothing gets its name before it has been checked. */
function keeping(digest: string, command: string): string {
  return `${changing}${sh`digest=${digest} kept=${depotPath(digest)}`}
mkdir -p ${depotDir}
trap 'rm -f -- "$kept.$$"' EXIT
${command} >"$kept.$$"
[[ $(sha256sum <"$kept.$$") == "$digest  -" ]] || { echo 'it does not match its checksum' >&2; exit 1; }
mv -f -- "$kept.$$" "$kept"
`;
}

export function sendToDepot(
  connection: Connection,
  digest: string,
  input: Upload["input"],
  options: RunOptions,
): Promise<void> {
  return runFed(connection, { purpose: "receive a file", script: keeping(digest, "cat") }, { input }, options);
}

export interface Fetch {
  readonly url: string;
  readonly digest: string;
  readonly size: number;
  /** The proxy's variables. */
  readonly environment: Readonly<Record<string, string>>;
  /** It gives up after ten seconds below this rate. */
  readonly leastBytesPerSecond: number;
}

/** False if the host could not get the file whole, for whatever reason. */
export async function fetchToDepot(connection: Connection, fetch: Fetch, options: RunOptions): Promise<boolean> {
  const { url, digest, size, environment, leastBytesPerSecond } = fetch;
  const curl = sh`curl --disable --silent --fail --globoff --location --connect-timeout 4 \
    --max-filesize ${size} --speed-time 10 --speed-limit ${Math.ceil(leastBytesPerSecond)} --url ${url}`;
  const timeoutMs = feedStallMs + Math.min(size / leastBytesPerSecond, 3600) * 1000;
  return (await connection.run(exporting(environment) + keeping(digest, curl), { ...options, timeoutMs })).status === 0;
}

/** Without a digest, the whole folder, with whatever a killed run left there. */
export async function clearDepot(connection: Connection, digest?: string): Promise<void> {
  await connection.run(sh`rm -rf -- ${digest ? depotPath(digest) : depotDir}`, { timeoutMs: 30_000 });
}

/** Only who knows a file's digest gets the file. The request is read to its end, or the kernel would reset the connection. */
const answering = String.raw`
read -r -t 5 -n 200 _ path _ && [[ $path =~ ^/[0-9a-f]{64}$ && -f .$path ]] || exit
for _ in {1..20}; do read -r -t 5 -n 500 line && [[ $line != $'\r' ]] || break; done
printf 'HTTP/1.0 200 OK\r\n\r\n'
exec cat ".$path"`;

export interface DepotServer {
  stop(): void;
}

/**
 * Serves the depot as nobody, for as long as the session lasts, and removes it then. Undefined if that cannot be done.
 * systemd's own tool listens, so the host needs no web server.
 */
export async function serveDepot(
  connection: Connection,
  { address, port }: { readonly address: string; readonly port: number },
): Promise<DepotServer | undefined> {
  const { stream, ended } = await connection.open(sh`
mkdir -p -m 700 ${recordDir}; mkdir -p ${depotDir}; cd ${depotDir}
setpriv --reuid 65534 --regid 65534 --clear-groups --no-new-privs \
  systemd-socket-activate --listen ${`${address}:${port}`} --accept --inetd /bin/bash --norc -c ${answering} </dev/null &>/dev/null &
server=$!
trap 'kill $server || true' EXIT
for _ in {1..500}; do
  kill -0 $server
  if ls -l /proc/$server/fd/3 | grep -q socket && (: <>${`/dev/tcp/${address}/${port}`}); then
    trap 'kill $server || true; rm -rf ${depotDir}' EXIT
    echo serving; read -r || true; exit
  fi
  sleep 0.01
done 2>/dev/null`);
  const serving = once(stream, "data", { signal: AbortSignal.timeout(30_000) }).then(
    () => true,
    () => false,
  );
  const isServing = await Promise.race([serving, ended.then(() => false)]);
  if (!isServing) stream.destroy();
  return isServing ? { stop: () => void stream.end() } : undefined;
}
