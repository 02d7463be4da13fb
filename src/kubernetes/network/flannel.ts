import { flannelManifest } from "../../artifacts/catalogue.ts";
import type { Store } from "../../artifacts/store.ts";
import { containersOf, Manifest } from "./manifest.ts";
import type { NetworkInput, PluginSpec } from "./packaged.ts";

const config = "kube-flannel-cfg";

export async function fitFlannel(flannel: PluginSpec<"flannel">, input: NetworkInput, store: Store): Promise<Manifest> {
  const manifest = await Manifest.fetch(flannelManifest(flannel.version), store);
  const pod = manifest.pod("DaemonSet", "kube-flannel-ds");
  const daemon = manifest.container(pod, "kube-flannel");

  const netConf = { Network: input.podSubnet, Backend: { Type: flannel.backend, MTU: flannel.mtu } };
  manifest.editConfig(config, "net-conf.json", () => `${JSON.stringify(netConf, undefined, 2)}\n`);
  manifest.rollWithConfig(pod, config);

  // Flannel's own choice is the default route's interface, which need not be the one that the inventory means.
  const nodeAddress = { name: "NODE_ADDRESS", valueFrom: { fieldRef: { fieldPath: "status.hostIP" } } };
  const wanted = flannel.interface?.replaceAll("$", "$$$$") ?? `$(${nodeAddress.name})`;
  daemon.env = [...(daemon.env ?? []), nodeAddress];
  daemon.args = [...(daemon.args ?? manifest.lacks("the arguments of kube-flannel")), `--iface=${wanted}`];

  // At some tags the file still names the release before.
  const listed = daemon.image;
  for (const container of containersOf(pod).filter(({ image }) => image === listed)) {
    container.image = listed.replace(/:v[\d.]+$/, `:v${flannel.version}`);
  }
  return manifest;
}
