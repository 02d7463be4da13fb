import "../../support/model/simulation/paper-pki.ts";
import { K3sStory, k3s } from "../../support/model/k3s/story.ts";
import { changing, testFlaws, testKills, testSeeds, unordered, without } from "../../support/model/simulation/suite.ts";

testSeeds(k3s, 120);

const [embedded, , sqlite] = k3s.inventories;
const edit = (change) => (cluster) => {
  change(cluster);
  return ["edit"];
};

testKills(
  [
    ["a wiped first server", embedded, edit(({ world }) => world.reinstall("a"))],
    ["a wiped agent", embedded, edit(({ world }) => world.reinstall("d"))],
    ["an upgrade", embedded, edit((cluster) => cluster.set({ k3s_version: "1.34.3+k3s1" }))],
    ["replacing a server", embedded, edit((cluster) => cluster.setGroup("server", ["b", "c", "f"]))],
    ["moving SQLite into etcd", sqlite, edit((cluster) => cluster.setGroup("server", ["a", "b", "c"]))],
  ],
  K3sStory,
);

/** As the playbooks leave a first server: with `cluster-init`, a bare password, no `server` and no guard. */
const asFounder = (file) => {
  if (typeof file.content !== "string") return file;
  const content = file.content.replace(/^server:.*/m, "cluster-init: true").replace(/^ExecStartPre.*|^K10.*:/m, "");
  return { ...file, content };
};
const founding = (step) =>
  step.id.startsWith("join-k3s") ? changing(({ files }) => ({ files: files?.map(asFounder) }))(step) : step;

testFlaws(k3s, [
  ["joins at once", (step) => without("await-admission")(unordered(/^join-k3s/)(step)), /ETCD join failed/],
  ["cluster-init for a joiner", founding, /founded a second cluster/],
  ["the old node password kept", without("forget-node"), /Node password rejected/],
  ["no snapshot", without("save-k3s"), /before a snapshot/],
  [
    "servers at once",
    (step) => without("check-quorum", "check-api-servers")(unordered(/^(restart-k3s|uncordon)/)(step)),
    /was down/,
  ],
]);
