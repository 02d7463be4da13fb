import type { WantedFile } from "../engine/wanted-files.ts";
import { managedNotice } from "../host/unit-file.ts";
import { perObject } from "../recent.ts";
import type { KubernetesSpec, NodeSpec } from "../spec/cluster.ts";
import { toYaml } from "./documents.ts";
import { paths } from "./layout.ts";
import type { Address } from "./node.ts";

export const balancerPod = "api-balancer";

type Balancer = NonNullable<KubernetesSpec["localBalancer"]>;

/** Both pass TLS through, so the API servers see each client's own certificate. */
const flavours = {
  haproxy: {
    file: "haproxy.cfg",
    mountPath: "/usr/local/etc/haproxy",
    command: ["haproxy", "-W", "-db", "-f", "/usr/local/etc/haproxy/haproxy.cfg"],
    render: haproxyConfig,
  },
  nginx: {
    file: "nginx.conf",
    mountPath: "/etc/nginx",
    command: ["nginx", "-c", "/etc/nginx/nginx.conf", "-g", "daemon off;"],
    render: nginxConfig,
  },
} as const;

export const balancerConfigPaths = Object.values(flavours).map(({ file }) => `${paths.balancerDir}/${file}`);

/** kube-proxy dials one port on every node. Where an API server has that port, it stands in for the balancer. */
export function balancerOn({ localBalancer, apiPort }: KubernetesSpec, node: NodeSpec): Balancer | undefined {
  return node.controlPlane && localBalancer?.port === apiPort ? undefined : localBalancer;
}

export function balancerConfig({ type, port }: Balancer, servers: readonly Address[]): WantedFile {
  const { file, render } = flavours[type];
  const content =
    managedNotice +
    render(
      port,
      servers.map((server) => `${server.host}:${server.port}`),
    );
  return { path: `${paths.balancerDir}/${file}`, kind: "public", content, restarts: [balancerPod] };
}

export const balancerManifest = perObject(({ type, image }: Balancer): string => {
  const { command, mountPath } = flavours[type];
  const container = {
    name: balancerPod,
    image,
    imagePullPolicy: "IfNotPresent",
    command,
    resources: { requests: { cpu: "25m", memory: "32Mi" } },
    volumeMounts: [{ name: "config", mountPath, readOnly: true }],
  };
  return toYaml({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: balancerPod, namespace: "kube-system", labels: { component: balancerPod } },
    spec: {
      hostNetwork: true,
      priority: 2_000_001_000,
      priorityClassName: "system-node-critical",
      // Watches never end by themselves, so waiting for them would only keep the node from its API.
      terminationGracePeriodSeconds: 1,
      containers: [container],
      volumes: [{ name: "config", hostPath: { path: paths.balancerDir, type: "Directory" } }],
    },
  });
});

function haproxyConfig(port: number, servers: readonly string[]): string {
  const lines = (prefix: string, options: string): string =>
    servers.map((server, index) => `  server ${prefix}${index + 1} ${server} ${options}\n`).join("");
  return `global
  maxconn 4000
  nbthread 1
  log stdout format raw daemon notice

defaults
  mode tcp
  log global
  retries ${servers.length}
  option redispatch 1
  timeout connect 1s
  timeout client 1h
  timeout server 1h

listen api
  bind 127.0.0.1:${port}
  balance roundrobin
  option httpchk GET /readyz
  timeout check 5s
  # 401 is the best answer to be had where anonymous requests are off.
  http-check expect status 200,401
${lines("api", "check check-ssl verify none inter 2s fastinter 250ms downinter 500ms fall 2 rise 1 observe layer4 error-limit 1 on-error mark-down")}\
  # While etcd elects a leader no server is ready, and one that answers is still better than none.
  option allbackups
${lines("unready", "backup")}`;
}

function nginxConfig(port: number, servers: readonly string[]): string {
  return `error_log stderr notice;
pid /tmp/nginx.pid;
worker_processes 1;

events {
  worker_connections 8000;
}

stream {
  upstream api {
    least_conn;
${servers.map((server) => `    server ${server} fail_timeout=5s;\n`).join("")}\
  }

  server {
    listen 127.0.0.1:${port};
    proxy_pass api;
    proxy_connect_timeout 1s;
    proxy_timeout 1h;
  }
}
`;
}
