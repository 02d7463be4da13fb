import type { Architecture } from "../artifacts/catalogue.ts";
import type { ContainerRuntime } from "../spec/cluster.ts";
import { sh } from "../ssh/quote.ts";
import type { Connection, RunOptions } from "../ssh/types.ts";
import { changing } from "./files.ts";
import { mustRun } from "./script.ts";
import { exporting } from "./system.ts";
import { type Feed, runFed } from "./upload.ts";

export const registriesDir = "/etc/containerd/certs.d";

/** containerd's own client, by default in the namespace that the kubelet uses. */
export function ctr(binDir: string, namespace = "k8s.io"): string {
  return sh`${`${binDir}/ctr`} --namespace ${namespace}`;
}

export interface ImageDelivery {
  readonly image: string;
  readonly architecture: Architecture;
  /** containerd, unless another is named. */
  readonly runtime?: ContainerRuntime;
  readonly namespace?: string;
  readonly binDir: string;
  readonly proxy: Readonly<Record<string, string>>;
  /** Whether `ctr` leaves a pull to the daemon unless told not to. That may still run with an older proxy. */
  readonly pullsInDaemon: boolean;
  /** The host is asked first whether it has the image. */
  readonly mayBeThere?: boolean;
}

/** Each runtime's commands. `has` and `pull` take the image from `$image`. */
function commandsOf({ runtime = "containerd", binDir, namespace, pullsInDaemon }: ImageDelivery) {
  if (runtime !== "containerd") {
    return {
      has: `${runtime} image inspect "$image" >/dev/null 2>&1`,
      list: `${runtime} images --format '{{.Repository}}:{{.Tag}}'`,
      load: `${runtime} load`,
      tag: `${runtime} tag`,
      pull: `${runtime} pull "$image"`,
    };
  }
  const images = `${ctr(binDir, namespace)} images`;
  return {
    has: `${images} ls -q "name==\\"$image\\"" | grep -q .`,
    list: `${images} ls -q`,
    load: `${images} import -`,
    tag: `${images} tag`,
    pull: `${images} pull ${pullsInDaemon ? "--local " : ""}--hosts-dir ${registriesDir} "$image"`,
  };
}

export async function hasImage(connection: Connection, delivery: ImageDelivery, options: RunOptions): Promise<boolean> {
  return (await connection.run(sh`image=${delivery.image}\n` + commandsOf(delivery).has, options)).status === 0;
}

export async function importImage(
  connection: Connection,
  delivery: ImageDelivery,
  feed: Feed,
  options: RunOptions,
): Promise<void> {
  const { has, list, load, tag } = commandsOf(delivery);
  // The archive is found by the image's last name, and may call it by its upstream name, not the inventory's.
  const script = `${changing}${sh`image=${delivery.image}`}
imported=$(${load})
${has} && exit
for name in $(${list}); do
  [[ $name == */"\${image##*/}" ]] && exec ${tag} "$name" "$image" >&2
done
echo "the archive does not hold $image: $imported" >&2
exit 1
`;
  await runFed(connection, { purpose: `import ${delivery.image}`, script }, feed, options);
}

export async function pullImage(
  connection: Connection,
  delivery: ImageDelivery,
  { signal }: RunOptions,
): Promise<void> {
  const { image, proxy } = delivery;
  const pull = `${commandsOf(delivery).pull} >/dev/null`;
  const script = `${exporting(proxy)}${sh`image=${image}`}
for pause in 2 10; do ${pull} && exit; sleep $pause; done; ${pull}`;
  await mustRun(connection, `pull ${image}`, script, { signal, timeoutMs: 900_000 });
}
