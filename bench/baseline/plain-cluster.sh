#!/usr/bin/env bash
# `plain-cluster.sh MIRROR` builds Kubernetes on five blank lab hosts, as an operator's own script would: stage by stage,
# on all hosts at once, and with no checks. The releases come in the environment, named as in an inventory.
set -euo pipefail
mirror=$1
servers=(10.77.0.{11..13}) workers=(10.77.0.{14,15})
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
token=$(openssl rand -hex 3).$(openssl rand -hex 8)
pki=/etc/kubernetes/pki

cat >"$scratch/ssh_config" <<END
User root
IdentityFile $LAB/id
UserKnownHostsFile $scratch/known_hosts
StrictHostKeyChecking accept-new
LogLevel error
Ciphers aes128-gcm@openssh.com
ControlMaster auto
ControlPath $scratch/%h
ControlPersist 30
END
# Runs a command on $host.
remote() { ssh -F "$scratch/ssh_config" "$host" "$@"; }
write() { remote "install -D -m ${2:-644} /dev/stdin $1"; }
kubeadm_phase() { remote "kubeadm init phase $* --config /etc/kubernetes/kubeadm.yaml >/dev/null"; }
kubectl() { remote "kubectl --kubeconfig /etc/kubernetes/super-admin.conf $*"; }

stage() {
  local work=$1 host jobs=()
  for host in "${@:2}"; do
    "$work" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job"; done
}

make_keys() (
  mkdir -p "$scratch/pki/etcd"
  cd "$scratch/pki"
  new=(openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 30)
  for ca in ca front-proxy-ca etcd/ca; do "${new[@]}" -subj "/CN=${ca/\//-}" -keyout "$ca.key" -out "$ca.crt"; done
  "${new[@]}" -subj /CN=etcd -keyout etcd/all.key -out etcd/all.crt -CA etcd/ca.crt -CAkey etcd/ca.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=$(printf 'IP:%s,' "${servers[@]}")IP:127.0.0.1"
  openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out sa.key
  openssl pkey -in sa.key -pubout -out sa.pub
) 2>/dev/null

set_up_etcd() {
  local peers
  peers=$(for peer in "${servers[@]}"; do echo "$peer=https://$peer:2380"; done | paste -sd,)
  tar -c -C "$scratch" pki | remote 'mkdir -p /etc/kubernetes; tar -x -C /etc/kubernetes'
  cat "$mirror/github.com/etcd-io/etcd/releases/download/v$etcd_version"/*.tar.gz |
    remote 'tar -xz --strip-components 1 -C /usr/local/bin'
  {
    printf '%s\n' '[Service]' Type=notify ExecStart=/usr/local/bin/etcd
    printf 'Environment=ETCD_%s\n' "NAME=$host" DATA_DIR=/var/lib/etcd "INITIAL_CLUSTER=$peers" \
      {LISTEN,INITIAL_ADVERTISE}"_PEER_URLS=https://$host:2380" {LISTEN,ADVERTISE}"_CLIENT_URLS=https://$host:2379" \
      {,PEER_}{CLIENT_CERT_AUTH=true,"TRUSTED_CA_FILE=$pki/etcd/ca.crt","CERT_FILE=$pki/etcd/all.crt","KEY_FILE=$pki/etcd/all.key"}
  } | write /etc/systemd/system/etcd.service
  remote systemctl start etcd
}

set_up_host() {
  local programs=(kubelet kubeadm) images=("kube-proxy_v$kube_version" "coredns_v$coredns_version")
  if [[ " ${servers[*]} " == *" $host "* ]]; then
    set_up_etcd
    programs+=(kubectl) images+=(kube-{apiserver,controller-manager,scheduler}"_v$kube_version")
  fi
  for program in "${programs[@]}"; do
    cat "$mirror/dl.k8s.io/release/v$kube_version"/bin/linux/*/"$program" | write "/usr/local/bin/$program" 755
  done
  cat "$mirror/github.com/opencontainers/runc/releases/download/v$runc_version"/runc.*64 | write /usr/local/bin/runc 755
  cat "$mirror/github.com/containerd/containerd/releases/download/v$containerd_version"/*.tar.gz | remote 'tar -xz -C /usr/local'
  cat "$mirror/github.com/containernetworking/plugins/releases/download/v$cni_version"/*.tgz |
    remote 'mkdir -p /opt/cni/bin; tar -xz -C /opt/cni/bin'

  local pause
  pause=$(remote "kubeadm config images list --kubernetes-version $kube_version" | grep /pause:)
  images+=("pause_${pause##*:}")
  write /etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause"
restrict_oom_score_adj = true
cni.bin_dir = "/opt/cni/bin"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = true }
END
  write /etc/cni/net.d/pods.conflist <<END
{"name": "pods", "cniVersion": "1.0.0", "plugins": [{"type": "bridge", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.${host##*.}.0/24"}}]}
END
  printf '%s\n' '[Service]' Type=notify Delegate=yes ExecStart=/usr/local/bin/containerd |
    write /etc/systemd/system/containerd.service
  printf '%s\n' '[Service]' Restart=always EnvironmentFile=/var/lib/kubelet/kubeadm-flags.env \
    "ExecStart=/usr/local/bin/kubelet \$KUBELET_KUBEADM_ARGS --config=/var/lib/kubelet/config.yaml \
    --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf" |
    write /etc/systemd/system/kubelet.service
  for peer in "${servers[@]}" "${workers[@]}"; do
    [[ $peer == "$host" ]] || echo "route add 10.244.${peer##*.}.0/24 via $peer"
  done | remote 'ip -batch - && sysctl -q net.ipv4.ip_forward=1 && mkdir -p /etc/kubernetes/manifests && systemctl start containerd'
  for image in "${images[@]}"; do remote 'ctr -n k8s.io images import - >/dev/null' <"$mirror/images/$image.tar"; done
}

start_control_plane() {
  write /etc/kubernetes/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $host}
bootstrapTokens: [{token: $token}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$kube_version
controlPlaneEndpoint: ${servers[0]}:6443
networking: {podSubnet: 10.244.0.0/16}
dns: {imageTag: v$coredns_version}
encryptionAlgorithm: ECDSA-P256
etcd:
  external: {endpoints: [$(printf '"https://%s:2379", ' "${servers[@]}")],
    caFile: $pki/etcd/ca.crt, certFile: $pki/etcd/all.crt, keyFile: $pki/etcd/all.key}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpCloseWaitTimeout: 0s, tcpEstablishedTimeout: 0s}
END
  for phase in {certs,kubeconfig,control-plane}' all' kubelet-start; do kubeadm_phase "$phase"; done
  until kubectl get node '$(hostname)' &>/dev/null; do ((SECONDS < 600)) && sleep 0.5 || return; done
}

configure_cluster() {
  # kubeadm's own Corefile is too new for the lab's CoreDNS.
  printf '%s\n' '. {' 'kubernetes cluster.local' ready health '}' |
    kubectl create configmap coredns -n kube-system --from-file Corefile=/dev/stdin >/dev/null
  for phase in 'upload-config all' bootstrap-token 'addon all'; do kubeadm_phase "$phase"; done
}

enrol() {
  if [[ " ${servers[*]} " == *" $host "* ]]; then
    kubeadm_phase mark-control-plane
    kubeadm_phase kubelet-finalize all
  else
    remote "kubeadm join ${servers[0]}:6443 --token $token --discovery-token-unsafe-skip-ca-verification \
      --ignore-preflight-errors SystemVerification" &>/dev/null
  fi
}

await_cluster() {
  kubectl wait --for condition=Ready --timeout 5m --all nodes >/dev/null
  kubectl wait --for 'jsonpath={.status.availableReplicas}' --timeout 5m -n kube-system deployment/coredns >/dev/null
}

make_keys
stage set_up_host "${servers[@]}" "${workers[@]}"
stage start_control_plane "${servers[@]}"
stage configure_cluster "${servers[0]}"
stage enrol "${servers[@]}" "${workers[@]}"
stage await_cluster "${servers[0]}"
