import { fileURLToPath } from "node:url";
import { defaultAddonVersions } from "../../../../src/artifacts/versions.ts";

export const fixtures = fileURLToPath(new URL("fixtures", import.meta.url));

const plugin = (name, defaults) => (settings?) => ({
  plugin: name,
  version: defaultAddonVersions[name],
  registryRewrites: {},
  ...defaults,
  ...settings,
});

export const calico = plugin("calico", {
  datastore: "kubernetes",
  encapsulation: "vxlan",
  crossSubnetOnly: false,
  blockSize: 26,
  natOutgoing: true,
});
export const flannel = plugin("flannel", { backend: "vxlan" });
export const cilium = plugin("cilium", { tunnel: "vxlan", replacesKubeProxy: false, values: {} });

export const cluster = {
  kubernetesVersion: "1.34.3",
  podSubnet: "10.233.64.0/18",
  nodePrefixLength: 25,
  apiEndpoint: { host: "127.0.0.1", port: 6443 },
  etcd: { endpoints: ["https://192.0.2.2:2379", "https://192.0.2.1:2379"] },
  nodeCount: 5,
};

export const find = (objects, kind, name) => objects.find((each) => each.kind === kind && each.metadata.name === name);
export const envOf = (container) => Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
export const imagesIn = (objects) =>
  [...JSON.stringify(objects).matchAll(/"image":"([^"]+)"/g)].map(([, image]) => image);
