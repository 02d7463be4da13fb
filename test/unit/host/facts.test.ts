import { expect, test } from "vitest";
import { ansibleFacts } from "../../../src/host/ansible-facts.ts";
import { parseFacts } from "../../../src/host/facts.ts";
import { parseRecord } from "../../../src/host/record.ts";
import { Report } from "../../../src/host/report.ts";
import { parseState } from "../../../src/host/state.ts";
import { missingPackages, sysctlPath } from "../../../src/host/system.ts";

/** Keys are `KIND` or `KIND NAME`. */
function reportOf(entries) {
  const framed = Object.entries(entries).map(([key, text]) => {
    const [kind, ...name] = key.split(" ");
    return `\0${kind}\0${name.join(" ")}\0${text}`;
  });
  return new Report(framed.join(""));
}

const factsOf = (entries) => parseFacts("a", reportOf(entries), { asked: 1000, answered: 1200 });

const ubuntu = {
  time: "1500\n",
  uname: "a.example.org 6.8.0-45-generic x86_64\n",
  processors: "4\n",
  commands: "ip\ntar\napt-get\n",
  addresses: `2: ens3    inet 192.0.2.10/24 metric 100 brd 192.0.2.255 scope global dynamic ens3\\       valid_lft 85000sec
2: ens3    inet 192.0.2.11/24 scope global secondary ens3:0\\       valid_lft forever preferred_lft forever
2: ens3    inet6 2001:db8::10/64 scope global \\       valid_lft forever preferred_lft forever
3: tun0    inet 198.51.100.2 peer 198.51.100.1/32 scope global tun0\\       valid_lft forever preferred_lft forever
`,
  route: "198.51.100.1 via 192.0.2.1 dev ens3 src 192.0.2.10 uid 0 \\    cache \n",
  listening: `   0: 3500007F:0035 00000000:0000 0A 00000000:00000000 00:00000000 00000000   101        0 1 1
  12: 00000000000000000000000000000000:192B 00000000000000000000000000000000:0000 0A 00000000:00000000
`,
  "exists /run/systemd/system": "",
  "exists /sys/fs/cgroup/cgroup.controllers": "",
  "exists /run/systemd/resolve/resolv.conf": "",
  "file /etc/os-release": 'NAME="Ubuntu"\nVERSION_ID="24.04"\nID=ubuntu\nID_LIKE=debian\n',
  "file /etc/resolv.conf": "nameserver 127.0.0.53\n",
  "file /proc/meminfo": "MemTotal:        8131584 kB\nMemFree:          131584 kB\n",
  "file /proc/swaps": "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n",
  "file /var/lib/kubekeel/marks/owed.etcd": "",
  "file /var/lib/kubekeel/files": "/etc/etcd.env\n/opt/my bin/\n",
};

const rocky = {
  uname: "b 4.18.0-553.el8_10.aarch64 aarch64\n",
  commands: "ip\ndnf\n",
  addresses:
    "2: bond0.12    inet 192.0.2.20/25 brd 192.0.2.127 scope global noprefixroute bond0.12\\   valid_lft forever\n",
  "exists /run/systemd/system": "",
  "file /etc/os-release": 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="8.10"\n',
  "file /etc/resolv.conf": "nameserver 192.0.2.53\n",
  "file /proc/swaps": "Filename\tType\tSize\tUsed\tPriority\n/dev/dm-1  partition\t2097148\t0\t-2\n",
  "file /sys/fs/selinux/enforce": "1",
};

test("Ubuntu on amd64", () => {
  expect(factsOf(ubuntu)).toMatchObject({
    os: { id: "ubuntu", version: "24.04", family: "debian" },
    machine: "x86_64",
    processors: 4,
    memoryMb: 7941,
    hasSystemd: true,
    cgroupVersion: 2,
    swapOn: false,
    selinuxEnforcing: false,
    clockAheadMs: { least: 300, most: 500 },
    addresses: [
      { interface: "ens3", address: "192.0.2.10", prefixLength: 24 },
      { address: "192.0.2.11" },
      { address: "2001:db8::10", prefixLength: 64 },
      { interface: "tun0", address: "198.51.100.2", prefixLength: 32 },
    ],
    defaultRoute: { interface: "ens3", address: "192.0.2.10", gateway: "192.0.2.1" },
    listeningPorts: new Set([53, 6443]),
    resolvConf: "/run/systemd/resolve/resolv.conf",
    marks: new Map([["owed.etcd", ""]]),
    ownFiles: new Set(["/etc/etcd.env", "/opt/my bin/"]),
  });
});

test("Rocky on arm64, with no default route", () => {
  expect(factsOf(rocky)).toMatchObject({
    os: { id: "rocky", version: "8.10", family: "rhel" },
    machine: "aarch64",
    cgroupVersion: 1,
    swapOn: true,
    selinuxEnforcing: true,
    addresses: [{ interface: "bond0.12", address: "192.0.2.20", prefixLength: 25 }],
    defaultRoute: undefined,
    resolvConf: "/etc/resolv.conf",
  });
});

test.each([
  ["ID=debian\n", "debian"],
  ["ID=linuxmint\nID_LIKE='ubuntu debian'\n", "debian"],
  ['ID="rhel"\nID_LIKE="fedora"\n', "rhel"],
  ['ID="amzn"\nID_LIKE="fedora"\n', "rhel"],
  ['ID="opensuse-leap"\nID_LIKE="suse opensuse"\n', "other"],
  ["", "other"],
])("%j is of the family %s", (release, family) => {
  expect(factsOf({ "file /etc/os-release": release }).os.family).toBe(family);
});

test("facts under Ansible's names", () => {
  expect(ansibleFacts(factsOf(ubuntu))).toMatchObject({
    ansible_hostname: "a",
    ansible_default_ipv4: { address: "192.0.2.10", netmask: "255.255.255.0", network: "192.0.2.0" },
    ansible_ens3: { ipv4: { address: "192.0.2.10" }, ipv4_secondaries: [{ address: "192.0.2.11" }] },
    ansible_facts: { os_family: "Debian" },
  });
  const { ansible_default_ipv4: route, ...others } = ansibleFacts(factsOf(rocky));
  expect(route).toEqual({});
  expect(others).toMatchObject({ ansible_os_family: "RedHat", ansible_distribution_major_version: "8" });
});

test("packages go by their family's names", () => {
  const needed = ["tar", "conntrack", "modprobe"];
  expect(missingPackages(factsOf(ubuntu), needed)).toEqual(["conntrack", "kmod"]);
  expect(missingPackages(factsOf(rocky), needed)).toEqual(["tar", "conntrack-tools", "kmod"]);
});

test.each(["net.ipv4.conf.bond0/12.rp_filter", "net/ipv4/conf/bond0.12/rp_filter"])("the sysctl %s", (name) => {
  expect(sysctlPath(name)).toBe("/proc/sys/net/ipv4/conf/bond0.12/rp_filter");
});

test("a host's state", () => {
  const report = reportOf({
    "file /etc/a b": " text\n\n",
    "file /etc/empty": "",
    "link /etc/link": "a b\n",
    stats: "755 4096 1 /\n600 7 1700000000 /etc/a b\n",
    "filled /var/lib/etcd/member/wal": "",
    "disk /srv/my data/etcd": " Avail Mounted on\n 20480 /srv/my data\n",
    units: `Id=etcd.service\nActiveState=activating\nUnitFileState=enabled

ActiveState=active\nUnitFileState=disabled\nId=kubelet.service

Id=ufw.service\nActiveState=failed\nUnitFileState=\n`,
    "module overlay": "",
    "module br_netfilter": "insmod /lib/modules/4.18.0/kernel/net/bridge/br_netfilter.ko.xz \n",
    "module ip_vs": "missing\n",
  });
  const state = Object.entries(parseState("a", {}, report)).map(([name, value]) => [
    name,
    value instanceof Map ? Object.fromEntries(value) : value,
  ]);
  expect(Object.fromEntries(state)).toMatchObject({
    files: { "/etc/a b": " text\n\n", "/etc/empty": "" },
    links: { "/etc/link": "a b" },
    stats: { "/etc/a b": { mode: 0o600, size: 7, modified: 1_700_000_000 } },
    filledStores: new Set(["/var/lib/etcd/member/wal"]),
    disks: { "/srv/my data/etcd": { mountPoint: "/srv/my data", freeMb: 20_480 } },
    units: {
      etcd: { activity: "activating", enabled: true },
      kubelet: { activity: "active", enabled: false },
      ufw: { activity: "stopped", enabled: false },
    },
    modules: { overlay: "loaded", br_netfilter: "available", ip_vs: "missing" },
  });
});

test.each([
  ["", /damaged/],
  ["null", /damaged/],
  ['{"format":1,"cluster":{"id":"x"}}', /damaged/],
  ['{"format":2}', /newer/],
])("the record %j is refused", (text, cause) => {
  expect(() => parseRecord("a", text)).toThrow(
    expect.objectContaining({ code: "record-unreadable", message: expect.stringMatching(cause) }),
  );
});
