// kubeadm's own way to a highly available cluster: each control-plane host has a member as a static pod.
import type { TestLab } from "../lab.ts";
import {
  componentImages,
  kubeadmConfiguration,
  kubeadmInit,
  kubeadmJoin,
  preparePackages,
  put,
  release,
} from "./kubeadm.ts";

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

/** kubeadm's own way to external etcd: a kubelet with no cluster runs each member. Only the first host has the CA's key. */
export async function kubeadmEtcdAlone(lab: TestLab, hosts: readonly string[]) {
  const url = (host: string) => `https://${lab.host(host).address}:2380`;
  const pki = "/etc/kubernetes/pki/etcd";
  await Promise.all(hosts.map((host) => preparePackages(lab, host, ["etcd_v3.4.23"])));
  const authority = await lab.exec(
    hosts[0],
    `kubeadm init phase certs etcd-ca --kubernetes-version ${release} >&2; tar -c -C ${pki} . | base64`,
  );
  const setUp = async (host: string) => {
    const flags = { "initial-cluster": hosts.map((one) => `${one}=${url(one)}`).join(), "max-txn-ops": "321" };
    const extraArgs = Object.entries(flags).map(([name, value]) => ({ name, value }));
    const local = { imageRepository: "quay.io/coreos", imageTag: "v3.4.23", extraArgs };
    await put(lab, host, "/root/kubeadm.yaml", kubeadmConfiguration(lab, { etcd: { local } }));
    const kubelet = {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      ...(lab.settings.kubelet_config_extra_args as object),
      authentication: { webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      cgroupDriver: "systemd",
      staticPodPath: "/etc/kubernetes/manifests",
    };
    await put(lab, host, "/etc/kubernetes/alone.yaml", JSON.stringify(kubelet));
    const dropIn = "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet --config=/etc/kubernetes/alone.yaml\n";
    await put(lab, host, "/etc/systemd/system/kubelet.service.d/20-etcd.conf", dropIn);
    await lab.exec(
      host,
      `mkdir -p ${pki}; base64 -d | tar -x -C ${pki}
for phase in "certs etcd-"{server,peer,healthcheck-client} "etcd local"; do kubeadm init phase $phase --config /root/kubeadm.yaml; done
${host === hosts[0] ? "" : `rm ${pki}/ca.key`}
systemctl daemon-reload; systemctl start kubelet
timeout 120 sh -c 'until curl -sf http://127.0.0.1:2381/health; do sleep 0.3; done'`,
      authority,
    );
  };
  await Promise.all(hosts.map(setUp));
}
