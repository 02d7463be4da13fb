import "../../support/model/simulation/paper-pki.ts";
import { listing, moveMembers, setting } from "../../support/model/simulation/edits.ts";
import { kubernetes } from "../../support/model/simulation/families.ts";
import { testFlaws, testKills, testSeeds, unordered, without } from "../../support/model/simulation/suite.ts";

testSeeds(kubernetes, 80);

const small = {
  groups: { etcd: ["a", "b", "c"], kube_control_plane: ["a", "b"], kube_node: ["d"] },
  variables: { kube_version: "1.33.4", etcd_version: "3.5.33", kube_network_plugin: "bridge" },
};

testKills([
  ["moving the members off the control plane", small, listing({ etcd: ["c", "x", "y"] })],
  ["removing the first host", small, listing({ etcd: ["b", "c"], kube_control_plane: ["b"] })],
  ["an upgrade of Kubernetes", small, setting("kube_version", "1.34.3")],
]);

const telling = (step) => ({
  ...step,
  reason: step.actions.flatMap(({ files = [] }) => files.map(({ content }) => content)).join(),
});
const generous = (step) => {
  const files = [{ path: "/etc/kubernetes/pki/ca.key", kind: "secret", content: "key" }];
  return step.id === "record:d" ? { ...step, actions: [{ type: "write-files", files }] } : step;
};

testFlaws(kubernetes, [
  ["a CA's key for a worker", generous, /^d got/],
  ["its files in its reasons", telling, /shows the secret/],
  ["API servers at once", (step) => without("check-api-servers")(unordered(/^restart-/)(step)), /API stopped serving/],
  [
    "members that leave before the API servers know",
    (step) => (step.id.startsWith("expel-") ? unordered(/^(?!snapshot|join|expel)/)(step) : step),
    /API stopped serving/,
    [moveMembers],
  ],
]);
