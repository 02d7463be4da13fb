import "../../support/model/simulation/paper-pki.ts";
import { loseData, removeByHand, scrap, stopUnit } from "../../support/model/simulation/accidents.ts";
import { editSetting, listing, readdressHost, readdressMember, setting } from "../../support/model/simulation/edits.ts";
import { etcd } from "../../support/model/simulation/families.ts";
import { changing, testFlaws, testKills, testSeeds, unordered, without } from "../../support/model/simulation/suite.ts";

testSeeds(etcd, 800);

const [one, three, old, withEvents, five] = etcd.inventories;

testKills([
  ["growing from one to three", one, listing({ etcd: ["a", "b", "c"] })],
  ["shrinking from five to three", five, listing({ etcd: ["b", "c", "x"] })],
  ["replacing a member of both clusters", withEvents, listing({ etcd: ["b", "c", "x"] })],
  ["losing a host for good", three, scrap],
  ["replacing a wiped member", three, loseData],
  ["a member's move to a second address", three, readdressMember],
  ["a host's new address", three, readdressHost],
  ["a changed setting", three, setting("etcd_heartbeat_interval", 200)],
  ["an upgrade", old, setting("etcd_version", "3.5.21")],
  ["the move into containers", three, setting("etcd_deployment_type", "containerd")],
  ["a new data directory", three, setting("etcd_data_dir", "/srv/etcd")],
  ["founding the cluster for events", three, setting("etcd_events_cluster_enabled", true)],
]);

const inJoins = (tamper) => (step) => (step.id.startsWith("join-") ? tamper(step) : step);
const founding = (file) =>
  file.path.endsWith("/etcd.env") ? { ...file, content: file.content.replace("existing", "new") } : file;

testFlaws(etcd, [
  ["no quorum check", without("check-quorum"), /lost its quorum/, [editSetting, stopUnit]],
  ["voters at once", (step) => without("check-quorum")(unordered(/^restart-etcd/)(step)), /was down/],
  ["no snapshot", without("snapshot"), /restarted before a snapshot/],
  ["no snapshot before a removal", without("snapshot"), /removed before a snapshot/],
  ["no hand-over", without("hand-over"), /restarted as the leader/],
  ["learners never promoted", without("promote-learner"), /it is a learner/],
  ["a wiped member left in the list", without("expel-member"), /could not add/],
  ["a wiped member started under its old ID", rejoining, /under its old ID/, [loseData]],
  [
    "a removed member's data left in the way",
    inJoins(without("set-data-aside")),
    /excuses service-failed/,
    [removeByHand],
  ],
  [
    "members that may found a cluster",
    changing(({ files }) => ({ files: files?.map(founding) })),
    /a second time/,
    [editSetting, loseData],
  ],
  ["bootstrap flags left behind", changing(() => ({ remove: [] })), /still has .*bootstrap/],
  ["an old address left in the list", without("readdress-member"), /at an old address/],
  ["no note of the restarts owed", changing(() => ({ owes: [] })), /runs an old/, [editSetting]],
  [
    "steps beyond --limit",
    (step) => (step.id.startsWith("record:") ? { ...step, host: "a" } : step),
    /did not spare/,
    [editSetting],
  ],
  ["restarts never struck off", without("settle"), /is planned again/],
]);

/** As a playbook does it: the old entry stays, and the empty member is told to join. */
function rejoining(step) {
  const join = step.actions.find(({ type }) => type === "add-learner");
  if (!join) return without("expel-member")(step);
  const peers = join.peers.all.map(({ host, peerUrls }) => `${host}=${peerUrls[0]}`);
  const file = { path: "/run/kubekeel/etcd-bootstrap.env", kind: "secret", content: `ETCD_INITIAL_CLUSTER=${peers}\n` };
  const flags = { type: "write-files", files: [file] };
  return { ...step, actions: step.actions.map((action) => (action === join ? flags : action)) };
}
