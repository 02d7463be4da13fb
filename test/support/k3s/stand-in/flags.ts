export type Kind = "text" | "switch" | "list";
export type Flags = ReadonlyMap<string, Kind>;

function table(names: Readonly<Record<Kind, string>>): [string, Kind][] {
  return Object.entries(names).flatMap(([kind, words]) =>
    words.split(/\s+/).map((name): [string, Kind] => [name, kind as Kind]),
  );
}

const common = table({
  text: `config v vmodule log token token-file server data-dir node-name lb-server-port bind-address
    container-runtime-endpoint default-runtime image-service-endpoint image-credential-provider-bin-dir
    image-credential-provider-config pause-image snapshotter private-registry resolv-conf flannel-iface flannel-conf
    flannel-cni-conf vpn-auth vpn-auth-file`,
  switch: `debug alsologtostderr with-node-id docker selinux rootless protect-kernel-defaults prefer-bundled-bin
    enable-pprof disable-default-registry-endpoint nonroot-devices`,
  list: `node-label node-taint node-ip node-external-ip node-internal-dns node-external-dns kubelet-arg kube-proxy-arg
    airgap-extra-registry`,
});

const server = table({
  text: `https-listen-port supervisor-port apiserver-port apiserver-bind-address advertise-address advertise-port
    service-node-port-range cluster-domain flannel-backend egress-selector-mode servicelb-namespace write-kubeconfig
    write-kubeconfig-mode write-kubeconfig-group helm-job-image agent-token agent-token-file cluster-reset-restore-path
    datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile default-local-storage-path
    system-default-registry secrets-encryption-provider etcd-snapshot-name etcd-snapshot-schedule-cron
    etcd-snapshot-reconcile-interval etcd-snapshot-retention etcd-snapshot-dir etcd-s3-endpoint etcd-s3-endpoint-ca
    etcd-s3-access-key etcd-s3-secret-key etcd-s3-session-token etcd-s3-bucket etcd-s3-bucket-lookup-type
    etcd-s3-region etcd-s3-folder etcd-s3-retention etcd-s3-proxy etcd-s3-config-secret etcd-s3-timeout`,
  switch: `cluster-init cluster-reset tls-san-security flannel-ipv6-masq flannel-external-ip etcd-expose-metrics
    etcd-disable-snapshots etcd-snapshot-compress etcd-s3 etcd-s3-skip-ssl-verify etcd-s3-insecure disable-scheduler
    disable-cloud-controller disable-kube-proxy disable-network-policy disable-helm-controller disable-apiserver
    disable-controller-manager disable-etcd disable-agent embedded-registry supervisor-metrics secrets-encryption`,
  list: `tls-san cluster-cidr service-cidr cluster-dns disable etcd-arg kube-apiserver-arg kube-scheduler-arg
    kube-controller-manager-arg kube-cloud-controller-manager-arg`,
});

export const agentFlags: Flags = new Map([...common, ["disable-apiserver-lb", "switch"]]);
export const serverFlags: Flags = new Map([...common, ...server]);

export const shortFlags: Readonly<Record<string, string>> = {
  c: "config",
  d: "data-dir",
  i: "node-ip",
  o: "write-kubeconfig",
  s: "server",
  t: "token",
};

export const flagVariables: Readonly<Record<string, string>> = {
  "agent-token": "K3S_AGENT_TOKEN",
  "agent-token-file": "K3S_AGENT_TOKEN_FILE",
  "cluster-init": "K3S_CLUSTER_INIT",
  "cluster-reset": "K3S_CLUSTER_RESET",
  "data-dir": "K3S_DATA_DIR",
  "datastore-cafile": "K3S_DATASTORE_CAFILE",
  "datastore-certfile": "K3S_DATASTORE_CERTFILE",
  "datastore-endpoint": "K3S_DATASTORE_ENDPOINT",
  "datastore-keyfile": "K3S_DATASTORE_KEYFILE",
  "node-name": "K3S_NODE_NAME",
  server: "K3S_URL",
  token: "K3S_TOKEN",
  "token-file": "K3S_TOKEN_FILE",
  "write-kubeconfig": "K3S_KUBECONFIG_OUTPUT",
  "write-kubeconfig-mode": "K3S_KUBECONFIG_MODE",
};
