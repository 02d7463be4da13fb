# Runs the k3s tests on the real binary. Elsewhere they run on a stand-in.
name: k3s

on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"
  push:
    branches: [main]
  pull_request:
    paths: ["src/**/k3s*", "src/**/k3s*/**", "test/full/k3s*", "test/support/k3s/**", ".github/workflows/k3s.yml"]

permissions:
  contents: read

concurrency:
  group: k3s-${{ github.ref }}
  cancel-in-progress: true

jobs:
  real-k3s:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    env:
      # The tests install the oldest, and upgrade through the others.
      RELEASES: v1.33.4+k3s1 v1.33.5+k3s1 v1.34.1+k3s1
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: "20.20"
          cache: npm
      - run: npm ci

      # The lab's hosts have no route out, so they get the images as an archive.
      - name: Download k3s
        run: |
          for release in $RELEASES; do
            folder=github.com/k3s-io/k3s/releases/download/$release
            for file in k3s k3s-airgap-images-amd64.tar.zst sha256sum-amd64.txt; do
              curl -fsSL --retry 3 --create-dirs -o "$RUNNER_TEMP/mirror/$folder/$file" "https://${folder/+/%2B}/$file"
            done
            (cd "$RUNNER_TEMP/mirror/$folder" && sha256sum --check --ignore-missing sha256sum-amd64.txt)
          done

      # The hosts share this kernel, and can neither load modules nor raise its limits.
      - name: Prepare the kernel
        run: |
          sudo modprobe --all overlay bridge veth br_netfilter vxlan nf_conntrack nf_nat nf_tables nft_compat
          sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=1048576

      # On an overlay, containerd must copy each image's layers for each container, on each of five hosts.
      - name: Free some disk
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - name: Test
        run: sudo env "PATH=$PATH" "KUBEKEEL_K3S_MIRROR=$RUNNER_TEMP/mirror" npm run test:full -- test/full/k3s

      - name: Soak
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: sudo env "PATH=$PATH" "KUBEKEEL_K3S_MIRROR=$RUNNER_TEMP/mirror" npm run bench -- k3s=20
