import { expect, test } from "vitest";
import { proxyEnvironmentFor } from "../../../src/engine/proxy-exceptions.ts";
import { environmentFile } from "../../../src/host/unit-file.ts";
import { factsOf, problemsFrom, resolve, withVariables } from "./support.ts";

function resolveWithout(source, host) {
  const facts = factsOf(source);
  facts.delete(host);
  return source.resolve({ facts });
}

test("what only a silent host could tell is unknown, and the rest is as it was", async () => {
  const source = await withVariables({
    ip: "{{ ansible_eth1.ipv4.address }}",
    kube_override_hostname: "{{ ansible_hostname }}",
    node_labels: { arch: "{{ ansible_architecture }}" },
    kube_apiserver_port: "{{ 6443 if ansible_architecture else 443 }}",
  });
  const [whole, partial] = [resolve(source), resolveWithout(source, "w1")];
  const others = ({ hosts, kubernetes, ...rest }) => ({
    ...rest,
    hosts: hosts.filter(({ name }) => name !== "w1"),
    kubernetes: { ...kubernetes, nodes: kubernetes.nodes.filter(({ host }) => host !== "w1") },
  });
  expect(others(partial)).toEqual(others(whole));
  expect(partial.hosts[3]).toMatchObject({ name: "w1", address: "" });
  expect(partial.kubernetes.nodes[3]).toMatchObject({ host: "w1", name: "" });
});

test("another host's setting that needs those facts is refused", async () => {
  const source = await withVariables({ node_labels: { peer: "{{ hostvars.w1.ansible_hostname }}" } });
  expect(problemsFrom(() => resolveWithout(source, "w1"))).toMatchObject([{ code: "template-needs-facts" }]);
});

test("a silent host's address stays among the proxy's exceptions, and a removed host's goes", async () => {
  const source = await withVariables({ http_proxy: "http://proxy.example.test:3128" });
  const [whole] = resolve(source).hosts;
  const [partial] = resolveWithout(source, "w1").hosts;
  const file = environmentFile(whole.proxyEnvironment);
  expect(partial.proxyEnvironment.NO_PROXY).not.toContain("192.0.2.4");
  expect(proxyEnvironmentFor(partial, file)).toEqual(whole.proxyEnvironment);
  expect(proxyEnvironmentFor(whole, file.replace("192.0.2.5", "192.0.2.5,192.0.2.9"))).toEqual(whole.proxyEnvironment);
});
