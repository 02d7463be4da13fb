import type { Download } from "../artifacts/catalogue.ts";
import { changing, type FileWrite, markFile, markPath, writeFiles } from "../host/files.ts";
import { hasImage, type ImageDelivery, importImage, pullImage } from "../host/images.ts";
import { activateProgram, type Installation, installProgram, isStaged, stageProgram } from "../host/programs.ts";
import { marks } from "../host/record.ts";
import { mustRun } from "../host/script.ts";
import { configureKernel, hostsLineScript, installPackages, type KernelSettings } from "../host/system.ts";
import { awaitUnit, enableUnit, reloadUnit, startUnit, stopUnit } from "../host/units.ts";
import type { Keyring } from "../pki/keyring.ts";
import type { Strings } from "../spec/cluster.ts";
import { sh } from "../ssh/quote.ts";
import type { ActionContext, Handlers } from "./action.ts";
import { modeOf, type WantedFile } from "./wanted-files.ts";

/** What can be done to any Linux host. */
export type HostAction =
  | {
      readonly type: "write-files";
      readonly files: readonly WantedFile[];
      readonly remove?: readonly string[];
      readonly owes?: readonly string[];
    }
  | { readonly type: "claim-files"; readonly paths: readonly string[] }
  | { readonly type: "stop-unit"; readonly unit: string; readonly graceSeconds?: number }
  | { readonly type: "settle"; readonly services: readonly string[] }
  | { readonly type: "mark-formed"; readonly part: string; readonly hosts: readonly string[] }
  | {
      readonly type: "start-unit" | "restart-unit" | "reload-unit" | "enable-unit" | "await-unit";
      readonly unit: string;
      /** How long `await-unit` waits, if not as long as usual. */
      readonly seconds?: number;
    }
  | {
      readonly type: "install-program" | "stage-program";
      readonly installation: Installation;
      readonly download: Download;
    }
  | { readonly type: "activate-program"; readonly installation: Installation; readonly keep?: string }
  | { readonly type: "deliver-image"; readonly delivery: ImageDelivery }
  | { readonly type: "install-packages"; readonly packages: readonly string[]; readonly proxy: Strings }
  | { readonly type: "configure-kernel"; readonly settings: KernelSettings }
  | { readonly type: "set-hosts-line"; readonly line?: string };

export const hostHandlers: Handlers<HostAction> = {
  async "write-files"({ files, remove, owes = [] }, { connection, keyring }) {
    // The debts are renamed into place first: no kill can leave a new file without its restart on record.
    const debts = owes.map((service) => markFile(marks.owed(service)));
    await writeFiles(connection, [...debts, ...(await Promise.all(files.map((file) => fill(file, keyring))))], remove);
  },
  "claim-files": ({ paths }, { connection }) =>
    mustRun(connection, "keep a copy of its files", changing + sh`claim ${paths}`),
  settle: ({ services }, { connection }) => writeFiles(connection, [], services.map(marks.owed).map(markPath)),
  "mark-formed": ({ part, hosts }, { connectionTo }) =>
    Promise.all(hosts.map((host) => writeFiles(connectionTo(host), [markFile(marks.formed(part))]))),

  "start-unit": ({ unit }, { connection }) => startUnit(connection, unit, "start"),
  "restart-unit": ({ unit }, { connection }) => startUnit(connection, unit, "restart"),
  "stop-unit": ({ unit, graceSeconds }, { connection }) => stopUnit(connection, unit, graceSeconds),
  "reload-unit": ({ unit }, { connection }) => reloadUnit(connection, unit),
  "enable-unit": ({ unit }, { connection }) => enableUnit(connection, unit),
  "await-unit": ({ unit, seconds }, { connection, signal }) => awaitUnit(connection, unit, { signal, seconds }),

  "install-program": ({ installation, download }, { connection, courier, signal }) =>
    courier.deliver(download, { connection, signal }, (feed) =>
      installProgram(connection, installation, feed, { signal }),
    ),
  async "stage-program"({ installation, download }, { connection, courier, signal }) {
    if (await isStaged(connection, installation, { signal, timeoutMs: 60_000 })) return;
    await courier.deliver(download, { connection, signal }, (feed) =>
      stageProgram(connection, installation, feed, { signal }),
    );
  },
  "activate-program": ({ installation, keep }, { connection }) => activateProgram(connection, installation, keep),
  "deliver-image": ({ delivery }, context) => deliverImage(delivery, context),

  "install-packages": ({ packages, proxy }, { connection }) => installPackages(connection, packages, proxy),
  "configure-kernel": ({ settings }, { connection }) => configureKernel(connection, settings),
  "set-hosts-line": ({ line }, { connection }) =>
    mustRun(connection, "edit /etc/hosts", changing + hostsLineScript(line)),
};

/** With a mirror, an image is brought to the host. Without one, the host pulls it. */
export async function deliverImage(delivery: ImageDelivery, context: ActionContext): Promise<void> {
  const { connection, store, courier, signal } = context;
  const { image, architecture } = delivery;
  if (delivery.mayBeThere && (await hasImage(connection, delivery, { signal }))) return;
  if (store.origin === "upstream") await pullImage(connection, delivery, { signal });
  else
    await courier.deliver({ image, architecture }, context, (feed) =>
      importImage(connection, delivery, feed, { signal }),
    );
  await writeFiles(connection, [markFile(marks.image(image))]);
}

async function fill(file: WantedFile, keyring: Keyring): Promise<FileWrite> {
  if ("linkTo" in file) return file;
  return { path: file.path, content: await keyring.text(file.content), mode: modeOf(file), owner: file.owner };
}
