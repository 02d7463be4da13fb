// What `kubeadm init` and `kubeadm join` make by themselves, with stacked etcd. Nothing here uses kubekeel.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import type { TestLab } from "../lab.ts";

export const release = "1.33.4";
export const subnets = { podSubnet: "10.244.0.0/16", serviceSubnet: "10.96.0.0/12" };

const token = "abcdef.0123456789abcdef";
const waived = "--ignore-preflight-errors all";

/** The mirror has one release of each. */
async function fromGithub(lab: TestLab, project: string): Promise<Buffer> {
  const folder = join(lab.mirror, "github.com", project, "releases/download");
  const [version] = await readdir(folder);
  const [name] = (await readdir(join(folder, version))).filter((one) => !one.endsWith(".sha256"));
  return readFile(join(folder, version, name));
}

async function prepare(lab: TestLab, host: string, index: number, images: readonly string[]) {
  const programs = join(
    lab.mirror,
    `dl.k8s.io/release/v${release}/bin/linux`,
    process.arch === "arm64" ? "arm64" : "amd64",
  );
  const put = (path: string, content: string | Buffer) => lab.exec(host, `install -D /dev/stdin ${path}`, content);
  for (const name of ["kubeadm", "kubelet", "kubectl"])
    await put(`/usr/bin/${name}`, await readFile(join(programs, name)));
  await put("/usr/bin/runc", await fromGithub(lab, "opencontainers/runc"));
  await lab.exec(host, "tar -xz -C /usr/local", await fromGithub(lab, "containerd/containerd"));
  await lab.exec(
    host,
    "mkdir -p /opt/cni/bin; tar -xz -C /opt/cni/bin",
    await fromGithub(lab, "containernetworking/plugins"),
  );
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  await put(
    "/etc/containerd/config.toml",
    `version = 2
[${cri}]\nsandbox_image = "registry.k8s.io/pause:3.10"\nrestrict_oom_score_adj = true\ncni.bin_dir = "/opt/cni/bin"
[${cri}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\noptions.SystemdCgroup = true\n`,
  );
  const ipam = { type: "host-local", subnet: `10.244.${index}.0/24`, routes: [{ dst: "0.0.0.0/0" }] };
  const network = {
    cniVersion: "1.0.0",
    name: "pods",
    plugins: [{ type: "bridge", bridge: "cni0", isGateway: true, ipam }],
  };
  await put("/etc/cni/net.d/10-pods.conflist", JSON.stringify(network));
  const unit = (name: string, service: string) =>
    lab.exec(host, `cat >/usr/lib/systemd/system/${name}.service`, `[Service]\n${service}\n`);
  await unit("containerd", "Type=notify\nDelegate=yes\nKillMode=process\nExecStart=/usr/local/bin/containerd");
  await unit(
    "kubelet",
    `Restart=always\nEnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS`,
  );
  await lab.exec(host, "sysctl -q net.ipv4.ip_forward=1; systemctl start containerd");
  for (const image of ["pause_3.10", `kube-proxy_v${release}`, "coredns_v1.8.4", ...images]) {
    await lab.exec(host, "ctr -n k8s.io images import -", await readFile(join(lab.mirror, `images/${image}.tar`)));
  }
}

/** Secrets are encrypted at rest, with a file in a folder of the operator's own that the pod sees at another path. */
export async function kubeadmCluster(lab: TestLab, first: string, worker: string) {
  const components = ["apiserver", "controller-manager", "scheduler"].map((name) => `kube-${name}_v${release}`);
  await Promise.all([prepare(lab, first, 0, [...components, "etcd_v3.5.16"]), prepare(lab, worker, 1, [])]);
  const keys = [{ name: "key1", secret: btoa("0123456789abcdef0123456789abcdef") }];
  const encryption = {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "EncryptionConfiguration",
    resources: [{ resources: ["secrets"], providers: [{ secretbox: { keys } }, { identity: {} }] }],
  };
  await lab.exec(first, "install -D -m 600 /dev/stdin /srv/keys/encryption.yaml", stringify(encryption));

  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      bootstrapTokens: [{ token }],
      nodeRegistration: { imagePullPolicy: "Never" },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${release}`,
      networking: subnets,
      dns: { imageTag: "v1.8.4" },
      etcd: { local: { imageRepository: "quay.io/coreos", imageTag: "v3.5.16" } },
      apiServer: {
        extraArgs: [{ name: "encryption-provider-config", value: "/mnt/keys/encryption.yaml" }],
        extraVolumes: [{ name: "keys", hostPath: "/srv/keys", mountPath: "/mnt/keys" }],
      },
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      ...(lab.settings.kubelet_config_extra_args as object),
    },
    {
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      mode: "nftables",
      oomScoreAdj: 0,
      conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
    },
  ];
  await lab.exec(first, "cat >/root/kubeadm.yaml", documents.map((one) => stringify(one)).join("---\n"));
  await lab.exec(first, `kubeadm init --config /root/kubeadm.yaml --skip-phases addon/coredns ${waived}`);
  // The mirror's CoreDNS is too old for the Corefile that kubeadm writes.
  const corefile =
    "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system create configmap coredns --from-file Corefile=/dev/stdin";
  await lab.exec(first, corefile, ".:53 {\n  health\n  ready\n  kubernetes cluster.local\n}\n");
  await lab.exec(first, "kubeadm init phase addon coredns --config /root/kubeadm.yaml");
  await lab.exec(
    worker,
    `kubeadm join ${lab.host(first).address}:6443 --token ${token} --discovery-token-unsafe-skip-ca-verification ${waived}`,
  );
}
