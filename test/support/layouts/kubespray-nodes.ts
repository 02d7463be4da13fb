// Kubernetes as Kubespray leaves it on its hosts. Nothing here uses kubekeel.
import { stringify } from "yaml";
import type { TestLab } from "../lab.ts";
import {
  componentImages,
  encryptionConfiguration,
  externalEtcd,
  kubeadmConfiguration,
  kubeadmInit,
  kubeadmJoin,
  kubeletLogin,
  prepareRuntime,
  put,
} from "./kubeadm.ts";

const ssl = "/etc/kubernetes/ssl";
const tokens = "/etc/kubernetes/tokens";
const schedulerConfig = "/etc/kubernetes/kubescheduler-config.yaml";
export const nodeLocalDns = "169.254.25.10";

/** Of the inventory that would have built it. */
export const kubesprayVariables = {
  kube_service_addresses: "10.233.0.0/18",
  kube_pods_subnet: "10.244.0.0/16",
  kube_network_plugin: "cni",
  // The lab has no IPVS. For why not nftables, see docs/ca-rotation.md.
  kube_proxy_mode: "iptables",
  kube_token_auth: true,
  kube_encrypt_secret_data: true,
  kube_log_level: 2,
  kube_profiling: false,
  kubelet_max_pods: 90,
  event_ttl_duration: "1h0m0s",
  supplementary_addresses_in_ssl_keys: ["api.example.com"],
};

async function prepareNode(lab: TestLab, host: string, images: readonly string[]) {
  await prepareRuntime(lab, host, "/usr/local/bin", images);
  const reserved = { cpu: "100m", memory: "256Mi" };
  const config = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: { clientCAFile: `${ssl}/ca.crt` },
    },
    authorization: { mode: "Webhook" },
    staticPodPath: "/etc/kubernetes/manifests",
    cgroupDriver: "systemd",
    containerRuntimeEndpoint: "unix:///var/run/containerd/containerd.sock",
    address: lab.host(host).address,
    kubeletCgroups: "/system.slice/kubelet.service",
    clusterDomain: "cluster.local",
    clusterDNS: [nodeLocalDns],
    rotateCertificates: true,
    maxPods: 90,
    kubeReserved: reserved,
    resolvConf: "/etc/resolv.conf",
    ...(lab.settings.kubelet_config_extra_args as object),
  };
  const environment = `KUBE_LOG_LEVEL="--v=2"
KUBELET_ADDRESS="--node-ip=${lab.host(host).address}"
KUBELET_HOSTNAME="--hostname-override=${host}"
KUBELET_ARGS="${kubeletLogin} \\
--config=/etc/kubernetes/kubelet-config.yaml --runtime-cgroups=/system.slice/containerd.service"\n`;
  const unit = `[Unit]\nAfter=containerd.service\n[Service]\nEnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/local/bin/kubelet $KUBE_LOG_LEVEL $KUBELET_ADDRESS $KUBELET_HOSTNAME $KUBELET_ARGS
Restart=always\nRestartSec=2\n[Install]\nWantedBy=multi-user.target\n`;
  await put(lab, host, "/etc/kubernetes/kubelet-config.yaml", stringify(config), "600");
  await put(lab, host, "/etc/kubernetes/kubelet.env", environment, "600");
  await put(lab, host, "/etc/systemd/system/kubelet.service", unit);
  await lab.exec(
    host,
    `mkdir -p ${ssl} /etc/kubernetes/manifests; ln -s ${ssl} /etc/kubernetes/pki; systemctl enable --quiet kubelet`,
  );
}

async function placeBalancer(lab: TestLab, host: string, server: string) {
  const configuration = `error_log stderr notice;
events { worker_connections 1024; }
stream {
  upstream kube_apiserver {
    least_conn;
    server ${lab.host(server).address}:6443;
    }
  server {
    listen        127.0.0.1:6443;
    proxy_pass    kube_apiserver;
    proxy_connect_timeout 1s;
  }
}
http {
  access_log off;
  server {
    listen 8081;
    location /healthz { return 200; }
  }
}\n`;
  const container = {
    name: "nginx-proxy",
    image: `docker.io/library/nginx:${lab.settings.nginx_image_tag}`,
    // The mirror's image has no command of its own.
    command: ["nginx", "-g", "daemon off;"],
    readinessProbe: { httpGet: { path: "/healthz", port: 8081 } },
    volumeMounts: [{ name: "etc-nginx", mountPath: "/etc/nginx", readOnly: true }],
  };
  const spec = {
    hostNetwork: true,
    containers: [container],
    volumes: [{ name: "etc-nginx", hostPath: { path: "/etc/nginx" } }],
  };
  const metadata = { name: "nginx-proxy", namespace: "kube-system" };
  await put(lab, host, "/etc/nginx/nginx.conf", configuration, "755");
  await put(
    lab,
    host,
    "/etc/kubernetes/manifests/nginx-proxy.yml",
    stringify({ apiVersion: "v1", kind: "Pod", metadata, spec }),
    "640",
  );
}

/** One control-plane host, which is etcd's only member, and one worker. */
export async function kubesprayCluster(lab: TestLab, first: string, worker: string) {
  const [etcdFor] = await Promise.all([
    externalEtcd(lab, [first], [first]),
    prepareNode(lab, first, componentImages),
    prepareNode(lab, worker, [`nginx_${lab.settings.nginx_image_tag}`]),
  ]);
  const scheduling = {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: "/etc/kubernetes/scheduler.conf" },
  };
  await put(lab, first, schedulerConfig, stringify(scheduling));
  await put(lab, first, `${ssl}/secrets_encryption.yaml`, encryptionConfiguration(), "640");
  await lab.exec(
    first,
    `mkdir ${tokens}; cd ${tokens}
for account in system:kubelet-${worker} system:kubectl-${first}; do
  openssl rand -hex 16 >$account.token; echo "$(<$account.token),$account,$account" >>known_tokens.csv
done`,
  );

  const flags = (values: object) =>
    Object.entries({ ...values, profiling: "False" }).map(([name, value]) => ({ name, value }));
  const mounted = (name: string, path: string) => [{ name, hostPath: path, mountPath: path }];
  const { address } = lab.host(first);
  const cluster = {
    clusterName: "cluster.local",
    certificatesDir: ssl,
    controlPlaneEndpoint: `${address}:6443`,
    networking: {
      serviceSubnet: kubesprayVariables.kube_service_addresses,
      podSubnet: kubesprayVariables.kube_pods_subnet,
    },
    etcd: etcdFor(`node-${first}`),
    apiServer: {
      certSANs: ["localhost", "127.0.0.1", "::1", "api.example.com", first, address],
      extraArgs: flags({
        "anonymous-auth": "True",
        "bind-address": "::",
        "apiserver-count": "1",
        "event-ttl": "1h0m0s",
        "token-auth-file": `${tokens}/known_tokens.csv`,
        "encryption-provider-config": `${ssl}/secrets_encryption.yaml`,
      }),
      extraVolumes: mounted("token-auth-config", tokens),
    },
    controllerManager: { extraArgs: flags({ "bind-address": "::", "node-cidr-mask-size-ipv4": "24" }) },
    scheduler: {
      extraArgs: flags({ "bind-address": "::", config: schedulerConfig }),
      extraVolumes: mounted("kubescheduler-config", schedulerConfig),
    },
  };
  await put(
    lab,
    first,
    "/etc/kubernetes/kubeadm-config.yaml",
    kubeadmConfiguration(lab, cluster, kubesprayVariables.kube_proxy_mode),
    "640",
  );
  await kubeadmInit(lab, first, "/etc/kubernetes/kubeadm-config.yaml");
  await placeBalancer(lab, worker, first);
  await kubeadmJoin(lab, worker, first);

  await lab.exec(
    first,
    `export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl -n kube-system get service kube-dns -o json | sed '/"uid"\\|"resourceVersion"/d; s/10.233.0.10/10.233.0.3/; s/"name": "kube-dns"/"name": "coredns"/' >/root/dns.json
kubectl -n kube-system delete service kube-dns; kubectl create -f /root/dns.json
kubectl -n kube-system get configmap kube-proxy -o yaml | sed 's#server:.*#server: https://127.0.0.1:6443#' | kubectl replace -f -
sed -i 's#server:.*#server: https://127.0.0.1:6443#' /etc/kubernetes/{admin,kubelet}.conf; systemctl restart kubelet`,
  );
  await lab.exec(
    worker,
    "sed -i 's#server:.*#server: https://localhost:6443#' /etc/kubernetes/kubelet.conf; systemctl restart kubelet",
  );
}
