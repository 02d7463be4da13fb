// What `kubeadm init` and `kubeadm join` make by themselves. Nothing here uses kubekeel.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { labHosts } from "../../../src/lab/layout.ts";
import type { TestLab } from "../lab.ts";
import { fromGithub, installPrograms, makeCertificates, memberVariables, startUnit, writeVariables } from "./etcd.ts";

export const release = "1.33.4";
export const subnets = { podSubnet: "10.244.0.0/16", serviceSubnet: "10.96.0.0/12" };

const token = "abcdef.0123456789abcdef";
const waived = "--ignore-preflight-errors all";

export function put(lab: TestLab, host: string, path: string, content: string | Buffer, mode = "644") {
  return lab.exec(host, `install -D -m ${mode} /dev/stdin ${path}`, content);
}

export const kubeletLogin = `--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf`;

/** A network of the operator's own: a bridge on each host, and routes to the first five. */
export async function podNetwork(lab: TestLab, host: string) {
  const indexOf = (name: string) => Number(name.replace("node", "")) - 1;
  const ipam = { type: "host-local", subnet: `10.244.${indexOf(host)}.0/24`, routes: [{ dst: "0.0.0.0/0" }] };
  const plugins = [{ type: "bridge", bridge: "cni0", isGateway: true, ipam }];
  await put(
    lab,
    host,
    "/etc/cni/net.d/10-pods.conflist",
    JSON.stringify({ cniVersion: "1.0.0", name: "pods", plugins }),
  );
  const peers = labHosts(5).filter(({ name }) => name !== host);
  await lab.exec(
    host,
    peers.map(({ name, address }) => `ip route add 10.244.${indexOf(name)}.0/24 via ${address}`).join("\n"),
  );
}

/** Programs in `folder`, a containerd that runs, a pod network, and images. */
export async function prepareRuntime(
  lab: TestLab,
  host: string,
  folder: string,
  images: readonly string[],
  version = release,
) {
  const programs = join(
    lab.mirror,
    `dl.k8s.io/release/v${version}/bin/linux`,
    process.arch === "arm64" ? "arm64" : "amd64",
  );
  for (const name of ["kubeadm", "kubelet", "kubectl"]) {
    await put(lab, host, `${folder}/${name}`, await readFile(join(programs, name)), "755");
  }
  await put(lab, host, "/usr/bin/runc", await fromGithub(lab, "opencontainers/runc"), "755");
  await lab.exec(host, `tar -xz -C ${folder}/..`, await fromGithub(lab, "containerd/containerd"));
  await lab.exec(
    host,
    "mkdir -p /opt/cni/bin; tar -xz -C /opt/cni/bin",
    await fromGithub(lab, "containernetworking/plugins"),
  );
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  const configuration = `version = 2
[${cri}]\nsandbox_image = "registry.k8s.io/pause:3.10"\nrestrict_oom_score_adj = true\ncni.bin_dir = "/opt/cni/bin"
[${cri}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\noptions.SystemdCgroup = true\n`;
  await put(lab, host, "/etc/containerd/config.toml", configuration);
  await podNetwork(lab, host);
  const unit = `[Service]\nType=notify\nDelegate=yes\nKillMode=process\nExecStart=${folder}/containerd\n`;
  await put(lab, host, "/usr/lib/systemd/system/containerd.service", unit);
  await lab.exec(host, "sysctl -q net.ipv4.ip_forward=1; systemctl start containerd");
  for (const image of ["pause_3.10", `kube-proxy_v${version}`, "coredns_v1.8.4", ...images]) {
    await lab.exec(host, "ctr -n k8s.io images import -", await readFile(join(lab.mirror, `images/${image}.tar`)));
  }
}

/** As the packages leave a host: a bare unit, whose command kubeadm's drop-in replaces. */
export async function preparePackages(lab: TestLab, host: string, images: readonly string[], version = release) {
  await prepareRuntime(lab, host, "/usr/bin", images, version);
  const unit =
    "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\nRestartSec=2\n[Install]\nWantedBy=multi-user.target\n";
  const dropIn = `[Service]
Environment="LOGIN=${kubeletLogin}"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $LOGIN --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n`;
  await put(lab, host, "/usr/lib/systemd/system/kubelet.service", unit);
  await put(lab, host, "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", dropIn);
  await put(lab, host, "/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--kube-api-burst=77\n");
  await lab.exec(host, "systemctl enable --quiet kubelet");
}

export const componentImages = ["apiserver", "controller-manager", "scheduler"].map(
  (name) => `kube-${name}_v${release}`,
);

export function encryptionConfiguration(): string {
  const keys = [{ name: "key1", secret: btoa("0123456789abcdef0123456789abcdef") }];
  const resources = [{ resources: ["secrets"], providers: [{ secretbox: { keys } }, { identity: {} }] }];
  return stringify({ apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration", resources });
}

/** `cluster` is laid over the `ClusterConfiguration`. */
export function kubeadmConfiguration(lab: TestLab, cluster: object, proxyMode = "nftables"): string {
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
      ...cluster,
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      ...(lab.settings.kubelet_config_extra_args as object),
    },
    {
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      mode: proxyMode,
      oomScoreAdj: 0,
      conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
    },
  ];
  return documents.map((one) => stringify(one)).join("---\n");
}

export async function kubeadmInit(lab: TestLab, host: string, path: string) {
  await lab.exec(host, `kubeadm init --config ${path} --skip-phases addon/coredns ${waived}`);
  // The mirror's CoreDNS is too old for the Corefile that kubeadm writes.
  const corefile =
    "kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system create configmap coredns --from-file Corefile=/dev/stdin";
  await lab.exec(host, corefile, ".:53 {\n  health\n  ready\n  kubernetes cluster.local\n}\n");
  await lab.exec(host, `kubeadm init phase addon coredns --config ${path}`);
}

export function kubeadmJoin(lab: TestLab, host: string, via: string, flags = "") {
  const discovery = `${lab.host(via).address}:6443 --token ${token} --discovery-token-unsafe-skip-ca-verification`;
  return lab.exec(host, `kubeadm join ${discovery} ${waived} ${flags}`);
}

/** Secrets are encrypted at rest, with a file in a folder of the operator's own that the pod sees at another path. */
const encrypting = {
  extraArgs: [{ name: "encryption-provider-config", value: "/mnt/keys/encryption.yaml" }],
  extraVolumes: [{ name: "keys", hostPath: "/srv/keys", mountPath: "/mnt/keys" }],
};

export async function kubeadmCluster(lab: TestLab, first: string, worker: string) {
  await Promise.all([
    preparePackages(lab, first, [...componentImages, "etcd_v3.5.16"]),
    preparePackages(lab, worker, []),
  ]);
  await put(lab, first, "/srv/keys/encryption.yaml", encryptionConfiguration(), "600");
  const etcd = { local: { imageRepository: "quay.io/coreos", imageTag: "v3.5.16" } };
  await put(lab, first, "/root/kubeadm.yaml", kubeadmConfiguration(lab, { etcd, apiServer: encrypting }));
  await kubeadmInit(lab, first, "/root/kubeadm.yaml");
  await kubeadmJoin(lab, worker, first);
}

/** etcd as a service, with each host's certificates named as Kubespray names them. */
export async function externalEtcd(lab: TestLab, members: readonly string[], hosts: readonly string[]) {
  const ssl = "/etc/ssl/etcd/ssl";
  const script = `request -subj /CN=etcd-ca -days 36500 -out ca.pem -keyout ca-key.pem
for pair in client ${hosts.flatMap((host) => ["member", "admin", "node"].map((kind) => `${kind}-${host}`)).join(" ")}; do
  issue ca.pem ca-key.pem $pair.pem $pair-key.pem etcd-$pair serverAuth,clientAuth
done`;
  await makeCertificates(lab, hosts, ssl, script);
  const setUp = async (host: string) => {
    const own = { TRUSTED_CA_FILE: "ca", CERT_FILE: `member-${host}`, KEY_FILE: `member-${host}-key` };
    const files = Object.entries(own).flatMap(([name, file]) =>
      [name, `PEER_${name}`].map((one) => [one, `${ssl}/${file}.pem`]),
    );
    await installPrograms(lab, host, "/usr/local/bin");
    await writeVariables(lab, host, "/etc/etcd.env", {
      ...memberVariables(lab, members, host, (one) => `etcd${members.indexOf(one) + 1}`),
      ...Object.fromEntries(files),
      ...{ CLIENT_CERT_AUTH: true, PEER_CLIENT_CERT_AUTH: true, DATA_DIR: "/var/lib/etcd" },
      ...{ HEARTBEAT_INTERVAL: 250, ELECTION_TIMEOUT: 5000 },
    });
    await startUnit(lab, host, "etcd", "Type=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd");
  };
  await Promise.all(members.map(setUp));
  return (client: string) => ({
    external: {
      endpoints: members.map((host) => `https://${lab.host(host).address}:2379`),
      caFile: `${ssl}/ca.pem`,
      certFile: `${ssl}/${client}.pem`,
      keyFile: `${ssl}/${client}-key.pem`,
    },
  });
}

/** Two control-plane hosts on external etcd. The second joins, and then its operator edits its API server's manifest. */
export async function kubeadmOnExternalEtcd(lab: TestLab, [first, second, worker]: readonly string[]) {
  const hosts = [first, second, worker];
  const [etcdFor] = await Promise.all([
    externalEtcd(lab, hosts, hosts),
    ...hosts.map((host) => preparePackages(lab, host, host === worker ? [] : componentImages)),
  ]);
  const policy = { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "None" }] };
  for (const host of [first, second]) {
    await put(lab, host, "/srv/keys/encryption.yaml", encryptionConfiguration(), "600");
    await put(lab, host, "/etc/audit-rules/policy.yaml", stringify(policy));
  }
  const apiServer = {
    certSANs: ["api.example.com"],
    extraArgs: [...encrypting.extraArgs, { name: "audit-policy-file", value: "/etc/audit-rules/policy.yaml" }],
    extraVolumes: [
      ...encrypting.extraVolumes,
      { name: "audit", hostPath: "/etc/audit-rules", mountPath: "/etc/audit-rules" },
    ],
  };
  const scheduler = { extraArgs: [{ name: "kube-api-qps", value: "61" }] };
  const controlPlaneEndpoint = `${lab.host(first).address}:6443`;
  const cluster = { clusterName: "shop", controlPlaneEndpoint, etcd: etcdFor("client"), apiServer, scheduler };
  await put(lab, first, "/root/kubeadm.yaml", kubeadmConfiguration(lab, cluster));
  await kubeadmInit(lab, first, "/root/kubeadm.yaml");

  const shared = await lab.exec(
    first,
    "cd /etc/kubernetes; tar -c pki/{ca,front-proxy-ca}.{crt,key} pki/sa.* | base64",
  );
  await lab.exec(second, "mkdir -p /etc/kubernetes; base64 -d | tar -x -C /etc/kubernetes", shared);
  await Promise.all([kubeadmJoin(lab, second, first, "--control-plane"), kubeadmJoin(lab, worker, first)]);
  const edit = "s/^    - kube-apiserver$/&\\n    - --max-requests-inflight=444/; s/cpu: 250m/cpu: 260m/";
  await lab.exec(
    second,
    `sed '${edit}' /etc/kubernetes/manifests/kube-apiserver.yaml >/root/edited.yaml
mv /root/edited.yaml /etc/kubernetes/manifests/kube-apiserver.yaml
timeout 120 sh -c 'until pgrep -f "^kube-apiserver.*inflight=444" && curl -skf https://127.0.0.1:6443/readyz; do sleep 0.5; done'`,
  );
}
