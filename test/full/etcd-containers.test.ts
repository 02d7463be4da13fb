import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { apply, reset } from "../../src/index.ts";
import {
  applied,
  changed,
  converged,
  inventoryOf,
  members,
  type Options,
  onEach,
  refusal,
} from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";
import {
  countChanged,
  etcdProcess,
  fatalSetting,
  killApply,
  memberIds,
  olderEtcd,
  printJournals,
} from "../support/members.ts";
import { startWriter, type Writer } from "../support/writer.ts";

let lab: TestLab;
let onHosts: Options;
let writer: Writer | undefined;

beforeAll(async () => {
  lab = await startLab({ hosts: 3 });
  onHosts = await inventoryOf(lab, { etcd: members });
});
beforeEach(({ onTestFailed }) => onTestFailed(() => printJournals(lab)));
afterEach(() => writer?.stop());
afterAll(() => lab?.down());

const all = (value: string) => members.map(() => value);
const listings = {
  containerd: "ctr --namespace etcd containers ls | awk 'NR > 1 { print $2 }'",
  podman: "podman ps --all --format '{{.Image}}'",
};

/** Whether each member's process is the first of a namespace of its own. */
async function areContained(): Promise<boolean[]> {
  const answers = await onEach(lab, members, `grep NSpid /proc/${etcdProcess()}/status`);
  return answers.map((line) => /\d\s+1$/.test(line));
}

describe.each(["containerd", "podman"] as const)("through %s", (runtime) => {
  const contained = (variables = {}) =>
    changed(onHosts, { etcd_deployment_type: runtime, etcd_data_dir: "/srv/etcd", ...variables });

  beforeAll(() => applied(onHosts));
  afterAll(async () => {
    await reset(onHosts);
    // A reset puts back what was not kubekeel's.
    await lab.exec("node1", "rm /etc/systemd/system/etcd_container.service");
  });

  test("a cluster moves into containers and a new directory, by a run that is killed and one that finishes it", async () => {
    writer = await startWriter(lab);
    const unit = "/etc/systemd/system/etcd_container.service";
    const other = "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n";
    await lab.exec("node1", `cat >${unit}; systemctl enable --quiet --now etcd_container`, other);
    await lab.exec("node2", "systemctl mask --quiet etcd_container");
    await lab.exec("node3", "systemctl mask --quiet --runtime etcd");
    // What an earlier migration would have left: the member's own store, without the writes that follow.
    await onEach(lab, members, "mkdir -p /srv/etcd; cp -a /var/lib/etcd/member /srv/etcd/ || true");

    await killApply(contained(), "step-waiting", "restart-etcd:");
    await applied(contained());
    await converged(contained());
    await writer.finish(members);

    expect(await areContained()).toEqual([true, true, true]);
    const image = `quay.io/coreos/etcd:v${lab.settings.etcd_version}`;
    expect(await onEach(lab, members, listings[runtime])).toEqual(all(image));
    const state = "systemctl show --value -p LoadState -p ActiveState etcd_container | xargs";
    expect(await onEach(lab, members, `systemctl daemon-reload; ${state}`)).toEqual(all("not-found inactive"));
    const stores = "ls -d /srv/etcd/member*/wal /var/lib/etcd/member*/wal | sed 's/-2.*//; s/.wal$//' | xargs";
    expect((await onEach(lab, members, stores)).map((line) => line.split(" ").sort())).toEqual(
      members.map(() => ["/srv/etcd/member", "/srv/etcd/member.stale", "/var/lib/etcd/member.moved"]),
    );
  });

  test("a setting that keeps etcd from starting costs one member, whose log is shown", async () => {
    writer = await startWriter(lab);
    const before = await memberIds(lab);
    const [problem] = await refusal(apply(contained(fatalSetting)));
    expect(problem.cause).toContain("was put back");
    expect(problem.details.join("\n")).toContain("ETCD_MAX_WALS");
    expect(countChanged(before, await memberIds(lab))).toBe(1);
    await writer.finish(members);
  });

  if (runtime === "containerd") {
    test("containerd restarts, and no member does", async () => {
      const before = await memberIds(lab);
      const { steps } = await applied(contained({ containerd_max_container_log_line_size: 8192 }));
      expect(steps.filter(({ impact }) => impact === "restart")).toMatchObject(
        all("containerd").map((service) => ({ service })),
      );
      expect(await memberIds(lab)).toEqual(before);
      expect(await onEach(lab, members, "systemctl show --value -p NRestarts etcd")).toEqual(all("0"));
    });

    test("a migration that fails is undone, data and all", async () => {
      writer = await startWriter(lab);
      const [problem] = await refusal(apply(changed(onHosts, fatalSetting)));
      expect(problem.cause).toContain("was put back");
      expect(await areContained()).toEqual([true, true, true]);
      expect(await onEach(lab, members, "ls -d /{srv,var/lib}/etcd/member 2>/dev/null || true")).toEqual(
        all("/srv/etcd/member"),
      );
      await writer.finish(members);
    });
  }

  test("it moves back to the hosts", async () => {
    writer = await startWriter(lab);
    await applied(onHosts);
    await converged(onHosts);
    await writer.finish(members);
    expect(await areContained()).toEqual([false, false, false]);
    expect(await onEach(lab, members, `${listings[runtime]}; find /etc -name 'etcd*.sh'`)).toEqual(all(""));
    await onEach(lab, members, "rm -r /{srv,var/lib}/etcd/member.*");
  });
});

test("a cluster is founded, grown and upgraded in containers, outlives a power cut, and is reset", async () => {
  const variables = { etcd_deployment_type: "containerd", etcd_version: olderEtcd };
  await applied(await inventoryOf(lab, { etcd: ["node1", "node2"] }, variables));
  writer = await startWriter(lab);
  const grown = await inventoryOf(lab, { etcd: members }, variables);
  await applied(grown);

  const { etcd_version } = lab.settings;
  const upgraded = changed(grown, { etcd_version, etcd_image_repo: "registry.example/etcd" });
  await applied(upgraded);
  expect(await onEach(lab, members, listings.containerd)).toEqual(all(`registry.example/etcd:v${etcd_version}`));

  await lab.crash(members);
  await lab.boot(members);
  expect((await converged(upgraded)).etcd[0].members).toMatchObject(members.map(() => ({ version: etcd_version })));
  await writer.finish(members);

  await reset(upgraded);
  const left =
    "pgrep -l 'etcd|containerd'; find /etc /usr/local /var/lib/containerd/ /var/lib/etcd -mindepth 1 | grep -E 'etcd|containerd|runc'";
  expect(await onEach(lab, members, `{ ${left}; } 2>/dev/null || true`)).toEqual(all(""));
});
