import { expect, test } from "vitest";
import { assignSubnets, bridgeFiles } from "../../../src/kubernetes/network/bridge.ts";
import { addressIn, contains, subnetsOf } from "../../../src/kubernetes/subnets.ts";

test("addresses count from the subnet's start, across bytes", () => {
  expect(addressIn("10.233.5.7/18", 10)).toBe("10.233.0.10");
  expect(addressIn("192.168.0.0/16", 257)).toBe("192.168.1.1");
  expect([...subnetsOf("10.0.0.0/23", 25)]).toEqual(["10.0.0.0/25", "10.0.0.128/25", "10.0.1.0/25", "10.0.1.128/25"]);
});

test("a subnet contains only its own IPv4 addresses", () => {
  const addresses = ["10.0.0.255", "10.0.1.0", "2001:db8::1", ""];
  expect(addresses.filter((address) => contains("10.0.0.0/24", address))).toEqual(["10.0.0.255"]);
  expect(contains("2001:db8::/64", "10.0.0.1")).toBe(false);
});

function assign(onHosts, registered = {}) {
  const nodes = Object.entries(onHosts).map(([name, subnet]) => {
    const files = subnet ? bridgeFiles(subnet, "").map(({ path, content }) => [path, content]) : [];
    return { name, host: name, observed: { spec: {}, files: new Map(files) } };
  });
  const network = { podSubnet: "10.0.0.0/22", nodePrefixLength: 24 };
  return Object.fromEntries(assignSubnets(network, nodes, new Map(Object.entries(registered))));
}

test("a node keeps its subnet, and a new one gets the lowest that no Node has", () => {
  expect(assign({ a: null, b: "10.0.0.0/24" }, { gone: "10.0.1.0/24" })).toMatchObject({
    a: "10.0.2.0/24",
    b: "10.0.0.0/24",
  });
});

test("the Node's word beats the host's, and a clone's or a stranger's subnet is not kept", () => {
  expect(assign({ a: "10.0.0.0/24", b: "10.0.3.0/24", c: "172.16.0.0/24" }, { a: "10.0.3.0/24" })).toEqual({
    a: "10.0.3.0/24",
    b: "10.0.0.0/24",
    c: "10.0.1.0/24",
  });
});

test("running out of subnets is refused", () => {
  expect(() => assign({ a: null, b: null, c: null, d: null, e: null })).toThrow(
    expect.objectContaining({ code: "topology-invalid" }),
  );
});
