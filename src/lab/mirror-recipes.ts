import type { Recipe } from "./cache.ts";
import { mirrorHelpers } from "./mirror-helpers.ts";

// Debian has one version of each program, so its recipes ask the program; conda-forge's are pinned.

export const etcd: Recipe = {
  name: "etcd",
  title: "the mirror's etcd",
  script: `${mirrorHelpers}
for suite in bookworm trixie; do
  from_debian "$suite" "$suite" etcd-server,etcd-client
  version=$(version_of "$suite" /usr/bin/etcd --version)
  release=etcd-v$version-linux-$arch
  install -D -t "$release" "$suite"/usr/bin/etcd*
  tar -cz "$release" | publish "github.com/etcd-io/etcd/releases/download/v$version/$release.tar.gz"
  rm "$suite"/usr/bin/etcd*
  image "quay.io/coreos/etcd:v$version" null "$suite" "$release"/*
done
provides etcd_version "$version"
`,
};

export const containerd: Recipe = {
  name: "containerd",
  title: "the mirror's containerd and runc",
  script: `${mirrorHelpers}
from_debian runtime trixie containerd,runc
version=$(version_of runtime /usr/bin/containerd --version)
tar -C runtime/usr -cz bin/{containerd,containerd-shim-runc-v2,ctr} |
  publish "github.com/containerd/containerd/releases/download/v$version/containerd-$version-linux-$arch.tar.gz"
provides containerd_version "$version"

version=$(version_of runtime /usr/bin/runc --version)
publish "github.com/opencontainers/runc/releases/download/v$version/runc.$arch" <runtime/usr/bin/runc
provides runc_version "$version"
`,
};

export const podBasics: Recipe = {
  name: "pod-basics",
  title: "the mirror's CNI plugins, CoreDNS and busybox",
  script: `${mirrorHelpers}
version=1.3.0
from_conda cni "cni-plugins==$version"
tar -C cni/lib/cni -cz . |
  publish "github.com/containernetworking/plugins/releases/download/v$version/cni-plugins-linux-$arch-v$version.tgz"
provides cni_version "$version"

version=1.8.4
from_conda coredns "coredns==$version"
from_debian libc trixie libc6
image "registry.k8s.io/coredns/coredns:v$version" '["coredns"]' libc coredns/bin/coredns
provides coredns_version "$version"

add_busybox busybox
image docker.io/library/busybox:lab null busybox
`,
};

export const balancers: Recipe = {
  name: "balancers",
  title: "the mirror's haproxy and nginx",
  script: `${mirrorHelpers}
from_debian haproxy trixie haproxy
version=$(version_of haproxy /usr/sbin/haproxy -v)
image "docker.io/library/haproxy:$version" null haproxy
provides haproxy_image_tag "$version"

from_debian nginx trixie nginx,libnginx-mod-stream,dash
mkdir -p nginx/{run,var/lib/nginx,var/log/nginx,var/cache/nginx}
ln -s ../run nginx/var/run
echo 'nobody:x:65534:65534::/:/bin/false' >nginx/etc/passwd
echo 'nogroup:x:65534:' >nginx/etc/group
# Docker Hub's nginx has the stream module built in, and Debian's must load it. nginx heeds only its last -g.
install -D /dev/stdin launcher/nginx <<'END'
#!/usr/bin/dash
for argument; do
  [ "$previous" = -g ] && directives=$argument
  previous=$argument
done
exec /usr/sbin/nginx "$@" -g "load_module /usr/lib/nginx/modules/ngx_stream_module.so; $directives"
END
version=$(version_of nginx /usr/sbin/nginx -v)
image "docker.io/library/nginx:$version" null nginx launcher/nginx
provides nginx_image_tag "$version"
`,
};

export function kubernetes(version: string): Recipe {
  return {
    name: `kubernetes-${version}`,
    title: `the mirror's Kubernetes ${version}`,
    variables: { version },
    script: `${mirrorHelpers}
from_conda kubernetes kubernetes-{server,node,client}=="$version"
for program in kubeadm kubelet kubectl; do
  publish "dl.k8s.io/release/v$version/bin/linux/$arch/$program" <"kubernetes/bin/$program"
done

from_debian libc trixie libc6
for program in kube-{apiserver,controller-manager,scheduler}; do
  image "registry.k8s.io/$program:v$version" null libc "kubernetes/bin/$program"
done

from_debian netfilter trixie nftables,iptables,conntrack
for tool in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "netfilter/usr/sbin/$tool"; done
image "registry.k8s.io/kube-proxy:v$version" null netfilter kubernetes/bin/kube-proxy

pause=$(kubernetes/bin/kubeadm config images list --kubernetes-version "$version" | grep /pause:)
add_busybox busybox
image "$pause" '["sleep", "2147483647"]' busybox
`,
  };
}
