import { listHosts, type Problem } from "../../errors.ts";
import { marks } from "../../host/record.ts";
import { tally } from "../../pki/election.ts";
import { hexId } from "../client.ts";
import { checkCorruption } from "../corruption.ts";
import { clientUrl, peerUrl } from "../layout.ts";
import { configuredUrls, initialCluster } from "../member-files.ts";
import { isListedAs, quorumOf, votersOf } from "../peers.ts";
import { isDown, isMoving, leaversOf, type Roster } from "./roster.ts";

export interface Intent {
  readonly prune: boolean;
  /** API servers use the cluster, and learn its new addresses only after it has moved. */
  readonly servesApi: boolean;
}

/** Why the members cannot safely be brought to what the inventory lists. The first kind found hides the later ones. */
export function checkRoster(roster: Roster, intent: Intent): readonly Problem[] {
  const checks = [
    checkOneCluster,
    checkAlarm,
    checkFounders,
    checkQuorumLeft,
    checkMajority,
    checkAddresses,
    checkJoins,
  ];
  return checks.map((check) => check(roster, intent)).find((problems) => problems.length > 0) ?? [];
}

function checkOneCluster({ cluster: { unit }, seated, joiners, strays }: Roster): readonly Problem[] {
  const answers = [
    ...[...seated, ...joiners].map(({ member, health }) => ({ host: member.host.name, health })),
    ...strays.flatMap(({ former, health }) => (former ? [{ host: former.host.name, health }] : [])),
  ];
  const clusterIds = tally(
    answers.flatMap(({ host, health: { status } }) =>
      status ? [{ host, value: hexId(status.header.clusterId) }] : [],
    ),
  );
  if (clusterIds.length < 2) return [];
  const rivals = clusterIds.map(({ value, hosts }) => `${value} on ${listHosts(hosts)}`).join(" and ");
  const fix = "find out which holds the real data, and stop the other";
  return [{ code: "rival-clusters", cause: `${unit} runs as separate clusters: ${rivals}`, fix }];
}

function checkAlarm({ cluster, seated, strays }: Roster): readonly Problem[] {
  const statuses = [...seated, ...strays].map(({ health }) => health.status);
  return checkCorruption(cluster.unit, statuses);
}

/** Founders that were told of different peers would form two clusters. */
function checkFounders({ cluster: { unit, members, formers }, isFounding }: Roster): readonly Problem[] {
  if (!isFounding) return [];
  const wanted = initialCluster(members.map(({ layout }) => layout));
  for (const { host, hasData } of [...members, ...formers]) {
    const begun = host.facts.marks.get(marks.founders(unit));
    if (!hasData || !begun || begun === wanted) continue;
    return [
      {
        code: "change-unsupported",
        host: host.name,
        cause: `an interrupted run began to build ${unit} with other members: ${begun}`,
        fix: "finish with those and change them afterwards, or start over with `kubekeel reset`",
      },
    ];
  }
  return [];
}

function checkQuorumLeft({ cluster, hasQuorum, listed, seated, joiners, strays }: Roster): readonly Problem[] {
  if (hasQuorum) return [];
  const wiped = joiners.filter(({ entry, member }) => (listed ? entry && !entry.isLearner : member.wasSetUp));
  const dead = strays.filter(({ former, health, entry }) => !former?.hasData && !health.status && !entry?.isLearner);
  const lost = [...wiped.map(({ member }) => member.layout.name), ...dead.map(({ name }) => name)];
  // With no list, an empty member may as well be one whose join was interrupted.
  const voters = listed ? votersOf(listed).length : seated.length + strays.length + wiped.length;
  const isLost = listed ? voters - lost.length < quorumOf(voters) : lost.length * 2 > voters;
  if (!isLost) return [];
  return [
    {
      code: "quorum-lost",
      cause: `${cluster.unit} has lost ${lost.length} of its ${voters} voters (${listHosts(lost)}), and the rest cannot elect a leader`,
      fix: "bring one of them back with its data, or rebuild the cluster from a survivor with `kubekeel recover`",
    },
  ];
}

function checkMajority(roster: Roster, { prune }: Intent): readonly Problem[] {
  const { cluster, strays } = roster;
  const leaving = leaversOf(roster, prune).filter(({ entry }) => !entry?.isLearner && entry?.name !== "");
  const staying = cluster.members.length + strays.length - leaversOf(roster, prune).length;
  if (leaving.length <= staying) return [];
  const names = listHosts(leaving.map(({ name }) => name));
  return [
    {
      code: "removes-majority",
      cause: `the inventory leaves out ${leaving.length} of the ${leaving.length + staying} members of ${cluster.unit}: ${names}`,
      fix: "check that it is the right inventory; to shrink this far, remove at most half of the members in each run",
    },
  ];
}

function checkAddresses({ cluster, hasQuorum, listed = [], seated }: Roster, intent: Intent): readonly Problem[] {
  const taken = seated.filter(isMoving).flatMap(({ member, entry }): readonly Problem[] => {
    const url = peerUrl(member.layout);
    const holder = listed.find((other) => other !== entry && isListedAs(other, { peerUrls: [url] }));
    const cause = `it is to take the address ${url}, which ${holder?.name || "another member"} of ${cluster.unit} still has`;
    const fix = "move or remove that member in a run of its own first";
    return holder ? [{ code: "change-unsupported", host: member.host.name, cause, fix }] : [];
  });
  const allMove = seated.every(({ member }) => {
    const { clientUrls } = configuredUrls(member);
    return member.hasData && clientUrls.length > 0 && !clientUrls.includes(clientUrl(member.layout));
  });
  if (seated.length < 2 || !allMove || (hasQuorum && !intent.servesApi)) return taken;
  const losers = hasQuorum ? "the API servers would lose it" : "none could find another";
  const cause = `every member of ${cluster.unit} is to change its address, so ${losers}`;
  return [
    { code: "change-unsupported", cause, fix: "keep one member's address for this run, and change it in the next" },
  ];
}

/** etcd takes one learner at a time, and none while a voter is down. */
function checkJoins(roster: Roster, { prune }: Intent): readonly Problem[] {
  const { cluster, joiners, hasQuorum } = roster;
  const [joiner] = joiners;
  if (!joiner || !hasQuorum) return [];
  const leavers = leaversOf(roster, prune);
  return roster.strays
    .filter((stray) => !leavers.includes(stray) && (isDown(stray) ? !stray.former?.hasData : stray.entry?.isLearner))
    .map((stray) => ({
      code: "left-inventory",
      cause: `${joiner.member.host.name} cannot join ${cluster.unit} while ${stray.name}, which the inventory lacks, is ${isDown(stray) ? "down" : "a learner"}`,
      fix: "apply with --prune, which removes that member first",
    }));
}

export function warnOfStrays(roster: Roster, prune: boolean): readonly Problem[] {
  const { unit } = roster.cluster;
  if (prune && !roster.listed && !roster.isFounding) {
    const cause = `${unit} is down, so members whose hosts have left the inventory cannot be told`;
    return [{ code: "left-inventory", cause, fix: "apply with --prune once more when it is up" }];
  }
  const leavers = leaversOf(roster, prune);
  const names = roster.strays.filter((stray) => !leavers.includes(stray)).map(({ name }) => name);
  if (names.length === 0) return [];
  const cause = `${unit} has members that the inventory lacks: ${listHosts(names)}`;
  return [{ code: "left-inventory", cause, fix: "apply with --prune to remove them, or list them again" }];
}
