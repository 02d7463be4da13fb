import type { ClusterAction } from "../../../src/cluster/plan.ts";
import type { Handlers } from "../../../src/engine/action.ts";
import { hostHandlers } from "../../../src/engine/host-actions.ts";
import { etcdHandlers } from "../../../src/etcd/actions.ts";
import { markPath } from "../../../src/host/files.ts";
import { marks, recordDir } from "../../../src/host/record.ts";
import { hostsFile, sysctlPath } from "../../../src/host/system.ts";
import { kubernetesHandlers } from "../../../src/kubernetes/actions/handlers.ts";
import { renderKubeconfig } from "../../../src/kubernetes/kubeconfig.ts";
import { paths } from "../../../src/kubernetes/layout.ts";
import { networkDaemonSet } from "../../../src/kubernetes/network/packaged.ts";
import { daemonSetPath, hasRegistered, nodesPath, whyNotReady } from "../../../src/kubernetes/objects.ts";
import { podDigest } from "../../../src/kubernetes/static-pod.ts";
import { apiHealth, isApiUp, isReporting, runKubeadm } from "./api.ts";
import type { Host } from "./host.ts";
import { fromParts } from "./parts.ts";
import type { Run } from "./run.ts";
import { imagePath, manifestOf, renderManifest } from "./services.ts";

/** What each action does to the model. Those that only write files, or talk to etcd or the API, are the product's own. */
export function handlersOn(run: Run, host: Host): Handlers<ClusterAction> {
  const own = [hostActions, etcdActions, nodeActions, ...fromParts("handlers")].map((make) => make(run, host));
  return Object.assign({}, hostHandlers, etcdHandlers, kubernetesHandlers, ...own);
}

const mark = (host: Host, name: string, content = "") => host.put(markPath(name), content);

function hostActions(run: Run, host: Host) {
  return {
    "start-unit"({ unit }) {
      host.update(unit, { enabled: true });
      if (host.service(unit).phase === "stopped") run.launch(host, unit);
    },
    "restart-unit"({ unit }) {
      host.update(unit, { enabled: true });
      run.launch(host, unit);
    },
    "reload-unit": ({ unit }) => run.note("reloaded", unit),
    "enable-unit": ({ unit }) => host.update(unit, { enabled: true }),
    "await-unit": ({ unit }) => run.until("service-failed", () => run.world.finishStart(host, unit)),
    "install-program"({ installation: { name, version, folder } }) {
      run.write(host, `${folder}/${name}`, { content: version, mode: 0o755 });
      mark(host, marks.program(name), `${version}\n${version.length} 0 ${folder}/${name}\n`);
    },
    "deliver-image"({ delivery }) {
      const { runtime = "containerd", image } = delivery;
      const runs =
        runtime === "podman" ? host.facts().commands.has(runtime) : host.service(runtime).phase !== "stopped";
      run.demand("command-failed", runs);
      if (runtime === "containerd") host.hasImages = true;
      if (delivery.runtime) host.put(imagePath(runtime, image), image.replace(/.*:v?/, ""));
      mark(host, marks.image(delivery.image));
    },
    "install-packages"({ packages }) {
      host.quirks = { ...host.quirks, commands: new Set([...host.facts().commands, ...packages]) };
    },
    "configure-kernel"({ settings: { modules, sysctls, swapOff } }) {
      host.modules = modules;
      for (const [name, value] of Object.entries(sysctls)) host.put(sysctlPath(name), `${value}\n`);
      if (swapOff) host.quirks = { ...host.quirks, swapOn: false };
    },
    "remove-files"() {
      for (const path of host.ledger) host.files.delete(path);
      run.offerKill();
      for (const path of host.files.keys()) if (path.startsWith(recordDir)) host.files.delete(path);
      host.ledger.clear();
      run.note("removed kubekeel's files from", host.name);
    },
    "set-hosts-line": ({ line = "" }) => host.put(hostsFile, `${line}\n`),
  };
}

function etcdActions(run: Run, host: Host) {
  return {
    "set-data-aside"({ layout: { unit, dataDir } }) {
      host.files.delete(`/run/kubekeel/${unit}-bootstrap.env`);
      if (host.services.has(unit)) host.update(unit, { enabled: false });
      run.stop(host, unit);
      run.offerKill();
      const data = host.etcdData.get(`${dataDir}/member/wal`);
      if (!data) return;
      host.etcdData.delete(`${dataDir}/member/wal`);
      host.etcdData.set(`${dataDir}/member.removed-${host.etcdData.size}/wal`, data);
      run.note(`set ${unit}'s data aside on`, host.name);
    },
    snapshot({ request: { member } }) {
      run.demand("snapshot-failed", host.isUp(member.unit));
      run.rules.snapshots.add(member.unit);
    },
  };
}

function nodeActions(run: Run, host: Host) {
  const { world } = run;
  const isReady = (server) => !apiHealth(world, world.host(server.host)).fault;
  const awaitPods = async ({ pods }) => {
    for (const { name } of pods) {
      const serves = () => name !== "kube-apiserver" || isReady({ host: host.name });
      await run.until("service-failed", () => world.finishStart(host, name) && serves());
    }
  };
  return {
    async "run-pods"({ pods, wait }) {
      const manifests = pods.map((pod) => pod.manifest ?? renderManifest(host, pod.name));
      pods.forEach(({ name }, index) => {
        run.write(host, manifestOf(name), { content: manifests[index], mode: 0o600 });
        run.launch(host, name);
      });
      run.offerKill();
      if (wait) await awaitPods({ pods });
      for (const [index, pod] of pods.entries()) mark(host, marks.pod(pod.name), podDigest(pod, manifests[index]));
    },
    "await-pods": awaitPods,
    async "check-api-servers"({ server, others, unlessDown }) {
      if (unlessDown && !isReady(server)) return;
      await run.until("control-plane-degraded", () => others.every(isReady));
    },
    "await-kubelet": () => run.until("service-failed", () => world.finishStart(host, "kubelet")),
    "await-heartbeat": () => run.until("service-failed", () => isReporting(world, host)),
    async join({ login }) {
      run.demand("api-request-failed", isApiUp(world));
      for (const path of [paths.kubeletKubeconfig, paths.kubeletClient]) host.files.delete(path);
      run.write(host, paths.bootstrapKubeconfig, { content: "token", mode: 0o600 });
      run.offerKill();
      const kubeconfig = renderKubeconfig({ ...login, credentials: { pairFile: paths.kubeletClient } });
      host.put(paths.kubeletKubeconfig, await run.keyring.text(kubeconfig));
      host.update("kubelet", { enabled: true });
      run.launch(host, "kubelet");
      await run.until("service-failed", () => world.finishStart(host, "kubelet") && isApiUp(world));
      host.put(paths.kubeletClient, run.kubeletPair);
      run.offerKill();
      host.files.delete(paths.bootstrapKubeconfig);
    },
    async "update-node"(action, context) {
      await run.until("api-request-failed", () => isApiUp(world));
      await kubernetesHandlers["update-node"](action, context);
    },
    async "apply-objects"(action, context) {
      await run.until("timed-out", () => isApiUp(world));
      await kubernetesHandlers["apply-objects"](action, context);
    },
    kubeadm({ phase, config }) {
      run.demand("command-failed", isReady({ host: host.name }));
      runKubeadm(world, phase, config);
    },
    "deliver-network-images"() {},
    "apply-network": ({ input }) => void world.patch(daemonSetPath(networkDaemonSet(input.network)), {}),
    "roll-workload"({ path }) {
      run.demand("api-request-failed", isApiUp(world) && world.objects.has(path));
      run.note("rolled", path.replace(/.*\//, ""));
    },
    "await-cluster": ({ nodes, hasNetwork }) =>
      run.until("node-not-ready", () => {
        world.settle();
        const found = nodes.map(({ name }) => world.objects.get(`${nodesPath}/${name}`));
        return isApiUp(world) && found.every((node) => (hasNetwork ? !whyNotReady(node) : hasRegistered(node)));
      }),
  };
}
