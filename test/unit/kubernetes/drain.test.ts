import { expect, test } from "vitest";
import { drainHandlers } from "../../../src/kubernetes/actions/drain.ts";

const ready = { conditions: [{ type: "Ready", status: "True" }] };
const pod = (name, nodeName, more = {}) => ({
  metadata: {
    name,
    namespace: "kube-system",
    uid: name,
    labels: name.startsWith("dns") ? { "k8s-app": "kube-dns" } : {},
  },
  spec: { nodeName },
  status: ready,
  ...more,
});

/** An API with these pods. `evict` gives each eviction's status, and may change the pods. */
function apiWith(pods, evict, lease = () => undefined) {
  const nodes = new Map();
  const evictions = [];
  const answer = (method, path, query, body) => {
    const [, node] = /^\/api\/v1\/nodes\/(.+)/.exec(path) ?? [];
    if (node && method === "PATCH") nodes.set(node, JSON.parse(JSON.stringify(body, (_, value) => value ?? undefined)));
    if (node) return [200, nodes.get(node) ?? { metadata: {} }];
    if (path.includes("/leases/")) {
      const spec = lease();
      return [spec ? 200 : 404, { spec }];
    }
    if (method === "POST") {
      evictions.push(body);
      return [evict(body.metadata.name), { message: "no room" }];
    }
    const isAsked = ({ metadata, spec }) =>
      query.get("fieldSelector") === `spec.nodeName=${spec.nodeName}` ||
      (!query.has("fieldSelector") && metadata.labels["k8s-app"]);
    return [200, { items: [...pods.values()].filter(isAsked) }];
  };
  const request = async (headers, text) => {
    const [path, query] = headers[":path"].split("?");
    const [status, body] = answer(headers[":method"], path, new URLSearchParams(query), text && JSON.parse(text));
    return { headers: { ":status": status }, body: Buffer.from(JSON.stringify(body)) };
  };
  const context = { channels: { to: () => ({ request }) }, signal: new AbortController().signal, waitingFor() {} };
  const drain = (node, more) =>
    drainHandlers.drain({ api: [{ host: "server" }], node, timeoutSeconds: 50, ...more }, context);
  return { drain, evictions, nodes };
}

const podsOf = (...list) => new Map(list.map((one) => [one.metadata.name, one]));

test("an eviction names the very pod, and one that arrives in spite of the cordon is left", async () => {
  const pods = podsOf(pod("web", "a"));
  const api = apiWith(pods, () => {
    pods.get("web").metadata.uid = "its successor";
    return 201;
  });
  await api.drain("a", { graceSeconds: 7 });
  expect(api.evictions.map(({ deleteOptions }) => deleteOptions)).toEqual([
    { gracePeriodSeconds: 7, preconditions: { uid: "web" } },
  ]);
});

test("without a kubelet, only a serving pod that its budget holds is waited for, and the node stays cordoned", async () => {
  const pods = podsOf(pod("evicted", "a"), pod("dead", "a", { status: {} }), pod("serving", "a"));
  const api = apiWith(pods, (name) => (name === "evicted" ? 201 : 429));
  await expect(api.drain("a", { kubeletIsGone: true, timeoutSeconds: 0 })).rejects.toMatchObject({
    problems: [{ code: "drain-stuck", details: ["kube-system/serving: no room"] }],
  });
  expect(api.nodes.get("a").spec).toEqual({ unschedulable: true });
});

test.each([
  ["on one node", ["a", "a"]],
  ["on two nodes that are drained at once", ["a", "b"]],
])("of DNS servers %s, the last leaves only when another serves", async (_, nodes) => {
  const pods = podsOf(pod("dns1", nodes[0]), pod("dns2", nodes[1]));
  const stillServing = [];
  const api = apiWith(pods, (name) => {
    pods.delete(name);
    const successor = pod(`${name}-next`, "c", { status: {} });
    pods.set(successor.metadata.name, successor);
    setTimeout(() => Object.assign(successor, { status: ready }), 300);
    stillServing.push([...pods.values()].filter(({ status }) => status === ready).length);
    return 201;
  });
  await Promise.all([...new Set(nodes)].map((node) => api.drain(node)));
  expect(stillServing).toEqual([1, 1]);
});

test("a DNS server whose sibling has nowhere to go is not waited for", async () => {
  const homeless = pod("dns2", undefined, { status: { conditions: [{ reason: "Unschedulable" }] } });
  const pods = podsOf(pod("dns1", "a"), homeless);
  const api = apiWith(pods, (name) => (pods.delete(name) ? 201 : 404));
  await api.drain("a", { timeoutSeconds: 600 });
  expect([...pods.keys()]).toEqual(["dns2"]);
});

test("no pod is evicted until a controller manager has led for a while, and is seen to be alive", async () => {
  const at = (acquired, renewed) => ({
    acquireTime: new Date(acquired * 1000).toISOString(),
    renewTime: new Date(renewed * 1000).toISOString(),
  });
  const leases = [at(0, 100), at(0, 100), at(115, 117), at(115, 125)];
  const pods = podsOf(pod("web", "a"));
  const unread = [];
  const evict = (name) => {
    unread.push(leases.length);
    return pods.delete(name) && 201;
  };
  await apiWith(pods, evict, () => leases.shift()).drain("a");
  expect(unread).toEqual([0]);
});
