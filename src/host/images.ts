import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { changing } from "./files.ts";
import { mustRun } from "./script.ts";
import { exporting } from "./system.ts";
import { type Upload, upload } from "./upload.ts";

export const registriesDir = "/etc/containerd/certs.d";

/** containerd's own client, in the namespace that the kubelet uses. */
export function ctr(binDir: string): string {
  return sh`${`${binDir}/ctr`} --namespace k8s.io`;
}

export interface ImageDelivery {
  readonly image: string;
  readonly binDir: string;
  readonly proxy: Readonly<Record<string, string>>;
  /** Whether `ctr` leaves a pull to the daemon unless told not to. That may still run with an older proxy. */
  readonly pullsInDaemon: boolean;
}

export async function importImage(
  connection: Connection,
  { image, binDir }: ImageDelivery,
  input: Upload["input"],
  options: RunOptions,
): Promise<void> {
  // The archive is found by the image's last name, and may call it by its upstream name, not the inventory's.
  const script = `${changing}${sh`image=${image}`}
imported=$(${ctr(binDir)} images import -)
${ctr(binDir)} images ls -q "name==\\"$image\\"" | grep -q . && exit
for name in $(${ctr(binDir)} images ls -q); do
  [[ $name == */"\${image##*/}" ]] && exec ${ctr(binDir)} images tag "$name" "$image" >&2
done
echo "the archive does not hold $image: $imported" >&2
exit 1
`;
  await upload(connection, { purpose: `import ${image}`, script, input }, options);
}

export async function pullImage(
  connection: Connection,
  { image, binDir, proxy, pullsInDaemon }: ImageDelivery,
  { signal }: RunOptions,
): Promise<void> {
  const flags = [...(pullsInDaemon ? ["--local"] : []), "--hosts-dir", registriesDir];
  const pull = `${ctr(binDir)} ${sh`images pull ${flags} ${image}`} >/dev/null`;
  const script = `${exporting(proxy)}for pause in 2 10; do ${pull} && exit; sleep $pause; done; ${pull}`;
  await mustRun(connection, `pull ${image}`, script, { signal, timeoutMs: 900_000 });
}
