// kubeadm's own way to a highly available cluster: each control-plane host has a member as a static pod.
import type { TestLab } from "../lab.ts";
import { componentImages, kubeadmConfiguration, kubeadmInit, kubeadmJoin, preparePackages, put } from "./kubeadm.ts";

export async function kubeadmStacked(lab: TestLab, first: string, second: string) {
  await Promise.all([first, second].map((host) => preparePackages(lab, host, [...componentImages, "etcd_v3.4.23"])));
  const local = {
    imageRepository: "quay.io/coreos",
    imageTag: "v3.4.23",
    extraArgs: [{ name: "max-txn-ops", value: "321" }],
  };
  const controlPlaneEndpoint = `${lab.host(first).address}:6443`;
  await put(lab, first, "/root/kubeadm.yaml", kubeadmConfiguration(lab, { controlPlaneEndpoint, etcd: { local } }));
  await kubeadmInit(lab, first, "/root/kubeadm.yaml");
  const shared = await lab.exec(
    first,
    "cd /etc/kubernetes; tar -c pki/{ca,front-proxy-ca,etcd/ca}.{crt,key} pki/sa.* | base64",
  );
  await lab.exec(second, "mkdir -p /etc/kubernetes; base64 -d | tar -x -C /etc/kubernetes", shared);
  await kubeadmJoin(lab, second, first, "--control-plane");
}
