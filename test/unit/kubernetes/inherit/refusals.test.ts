import { expect, test } from "vitest";
import { dialling, find, kubeletConfig, manifest, serverFlags } from "./support.ts";

const withFlags = (...flags: string[]) => ({ server: manifest("kube-apiserver", [...serverFlags, ...flags]) });
const onWorker = (path: string, content: object | string) => ({
  files: { w: { [path]: typeof content === "string" ? content : JSON.stringify(content) } },
});

test("a plain cluster meets no obstacle", () => {
  expect(find().obstacles).toEqual([]);
  expect(find(withFlags("--bind-address=10.0.0.1")).obstacles).toEqual([]);
});

test.each([
  ["--root-dir", { kubeletFlags: ["--root-dir=/data/kubelet"] }],
  ["crio.sock", { kubeletFlags: ["--container-runtime-endpoint=unix:///var/run/crio/crio.sock"] }],
  ["/etc/own.crt", onWorker("/var/lib/kubelet/config.yaml", { ...kubeletConfig, tlsCertFile: "/etc/own.crt" })],
  ["no static pod of nginx or haproxy", onWorker("/etc/kubernetes/kubelet.conf", dialling("https://localhost:6443"))],
  ["certificates for etcd", onWorker("/etc/cni/net.d/10-calico.conflist", { etcd_endpoints: "https://a" })],
  ["second manifest", onWorker("/etc/kubernetes/manifests/old.bak", manifest("kube-scheduler", []))],
  ["--tls-cert-file=/srv/api.crt", withFlags("--tls-cert-file=/srv/api.crt")],
  ["only IPv4", withFlags("--service-cluster-ip-range=10.96.0.0/12,fd00::/108")],
  ["https://10.9.9.9:2379", withFlags("--etcd-servers=https://10.0.0.1:2379,https://10.9.9.9:2379")],
  ["whole flags", withFlags("--v", "2")],
  [
    "one release",
    { server: manifest("kube-apiserver", serverFlags, {}, { image: "registry.k8s.io/kube-apiserver:v1.30.5" }) },
  ],
  [
    "listens only on 10.0.0.1",
    { ...withFlags("--bind-address=10.0.0.1"), objects: { proxy: { server: "https://127.0.0.1:6443", mode: "ipvs" } } },
  ],
  ["feature gates", { configuration: { featureGates: { RootlessControlPlane: true } } }],
  ["could not reach", { configuration: { controlPlaneEndpoint: "localhost:8443" } }],
  ["coredns", { objects: { dnsImage: undefined } }],
])("it is refused, naming %s", (seen, changes) => {
  const { obstacles } = find(changes);
  expect(obstacles).toContainEqual(
    expect.objectContaining({ code: "adoption-refused", cause: expect.stringContaining(seen) }),
  );
});

test.each([
  [undefined, { host: "10.0.0.1", port: 6443, owner: "cp" }, "none"],
  ["api.example.com:443", { host: "api.example.com", port: 443, owner: undefined }, "outside"],
  ["cp.example.com", { host: "cp.example.com", port: 6443, owner: "cp" }, "outside"],
])("the endpoint %s is told from a balancer", (controlPlaneEndpoint, endpoint, kind) => {
  expect(find({ configuration: { controlPlaneEndpoint } }).inherited).toMatchObject({ endpoint, balancer: { kind } });
});
