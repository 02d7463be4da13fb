import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import type { MemberLayout } from "../host/record.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection } from "../ssh/types.ts";
import { clientUrl } from "./layout.ts";
import { etcdctlEnvironment } from "./member-files.ts";

export interface Streams {
  /** Default: no input. */
  readonly stdin?: Readable;
  /** Default: dropped. Neither output is ended. */
  readonly stdout?: Writable;
  readonly stderr?: Writable;
}

export interface EtcdctlCall {
  readonly binDir: string;
  /** Whose certificates are used. */
  readonly member: MemberLayout;
  readonly endpoints: readonly MemberLayout[];
  readonly args: readonly string[];
}

/** etcdctl refuses a setting that is both a flag and a variable, so each of the user's flags displaces kubekeel's. */
export function etcdctlScript({ binDir, member, endpoints, args }: EtcdctlCall): string {
  const flags = args.slice(0, args.includes("--") ? args.indexOf("--") : undefined).map((arg) => arg.split("=")[0]);
  const variables = Object.entries({
    ...etcdctlEnvironment(member),
    ETCDCTL_ENDPOINTS: endpoints.map(clientUrl).join(),
  })
    .filter(([name]) => !flags.includes(name.replace("ETCDCTL_", "--").toLowerCase()))
    .map(([name, value]) => sh`export ${`${name}=${value}`}\n`);
  // What it saves is a copy of the cluster's secrets.
  return `umask 077\n${variables.join("")}${sh`exec ${`${binDir}/etcdctl`} ${args}`}`;
}

/** Resolves to etcdctl's exit status, once all its output has been passed on. */
export async function runEtcdctl(
  connection: Connection,
  call: EtcdctlCall,
  { stdin, stdout, stderr, signal }: Streams & { readonly signal: AbortSignal },
): Promise<number> {
  const onStderr = (text: string): void => void stderr?.write(text);
  const { stream, ended } = await connection.open(etcdctlScript(call), { signal, onStderr });
  if (stdin) stdin.pipe(stream);
  else stream.end();
  if (stdout) stream.pipe(stdout, { end: false });
  else stream.resume();

  const readerGone = new AbortController();
  const hangUp = (): void => readerGone.abort();
  stdout?.once("error", hangUp);
  try {
    const finished = Promise.all([ended, once(stream, "end")]).then(([{ status }]) => status);
    // A `watch` whose reader has left would otherwise run for ever. The status is a shell's for SIGPIPE.
    return await Promise.race([finished, once(readerGone.signal, "abort").then(() => 141)]);
  } finally {
    stdout?.off("error", hangUp);
    stdin?.unpipe(stream);
    stream.destroy();
  }
}
