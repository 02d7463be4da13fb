import { expect, test } from "vitest";
import { helmDownload, mirrorPath, programDownload } from "../../../src/artifacts/catalogue.ts";
import { chooseVersions } from "../../../src/artifacts/versions.ts";

const versions = chooseVersions({ kubernetes: "1.34.3", etcd: "3.5.16", containerd: "1.7.24", runc: "1.1.15" });

test.each([
  ["kubelet", "dl.k8s.io/release/v1.34.3/bin/linux/arm64", "kubelet", "kubelet.sha256"],
  ["etcd", "github.com/etcd-io/etcd/releases/download/v3.5.16", "etcd-v3.5.16-linux-arm64.tar.gz", "SHA256SUMS"],
  ["runc", "github.com/opencontainers/runc/releases/download/v1.1.15", "runc.arm64", "runc.sha256sum"],
  [
    "containerd",
    "github.com/containerd/containerd/releases/download/v1.7.24",
    "containerd-1.7.24-linux-arm64.tar.gz",
    "containerd-1.7.24-linux-arm64.tar.gz.sha256sum",
  ],
  [
    "cni-plugins",
    "github.com/containernetworking/plugins/releases/download/v1.9.1",
    "cni-plugins-linux-arm64-v1.9.1.tgz",
    "cni-plugins-linux-arm64-v1.9.1.tgz.sha256",
  ],
])("%s is where its makers publish it", (program, folder, file, checksums) => {
  const download = programDownload(program, versions, "arm64");
  expect(download).toMatchObject({ url: `https://${folder}/${file}`, checksumUrl: `https://${folder}/${checksums}` });
  expect(mirrorPath(download)).toBe(`${folder}/${file}`);
});

test.each([
  ["linux", "x64", "linux-amd64"],
  ["darwin", "arm64", "darwin-arm64"],
])("helm is chosen for %s on %s", (platform, arch, build) => {
  expect(helmDownload({ platform, arch }).url).toBe(`https://get.helm.sh/helm-v4.2.0-${build}.tar.gz`);
});

test.each([
  ["registry.k8s.io/coredns/coredns:v1.8.4", "images/coredns_v1.8.4.tar"],
  ["registry.test:5000/pause", "images/pause_latest.tar"],
  ["nginx:1.30.1-alpine@sha256:00ff", "images/nginx_1.30.1-alpine.tar"],
])("a mirror keeps %s at %s", (image, path) => {
  expect(mirrorPath({ image })).toBe(path);
});

test.each([
  ["2.28", "containerd-static-"],
  ["2.34", "containerd-"],
])("a host with glibc %s gets %s", (glibc, build) => {
  const { url } = programDownload("containerd", versions, "amd64", glibc);
  expect(url.replace(/.*\//, "")).toBe(`${build}${versions.containerd}-linux-amd64.tar.gz`);
});
