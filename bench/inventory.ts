import { spawnSync } from "node:child_process";
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { oversizedInventories } from "../test/support/oversized-inventories.ts";
import { ansibleTools as tools } from "./ansible.ts";
import { builtCommand } from "./measure.ts";

type Files = Record<string, string>;

interface Cost {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly megabytes: number;
}

const listArguments = ["--list", "-i", "hosts"];
const kubekeel = [process.execPath, builtCommand, "inventory", ...listArguments];
const ansible = [join(tools, "ansible-inventory"), ...listArguments];

// Node.js cannot tell a child's processor time or peak memory, and Ansible brings a Python that can.
const meter = `
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=open("errors", "w"))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)`;

/** Runs a command in the directory, into its files `output` and `errors`. Gives the median run by processor time. */
function measure(command: readonly string[], cwd: string, runs: number): Cost {
  const costs = Array.from({ length: runs }, () => {
    const output = openSync(join(cwd, "output"), "w");
    const env = { PATH: tools, HOME: cwd, LC_ALL: "C.UTF-8" };
    const { stderr } = spawnSync(join(tools, "python"), ["-c", meter, ...command], {
      cwd,
      env,
      stdio: ["ignore", output, "pipe"],
    });
    closeSync(output);
    const [seconds, cpuSeconds, megabytes] = String(stderr).split(" ").map(Number);
    return { seconds, cpuSeconds, megabytes };
  });
  return costs.sort((a, b) => a.cpuSeconds - b.cpuSeconds)[Math.floor(runs / 2)];
}

function inDirectory<T>(files: Files, run: (cwd: string) => T): T {
  const cwd = mkdtempSync(join(tmpdir(), "kubekeel-bench-"));
  try {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
    }
    return run(cwd);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** Racks of 50 hosts with four variables each, below one group with ten variables. */
function generate(count: number, format: string): Files {
  const racks = Array.from({ length: count / 50 }, (_, rack) => ({
    name: `rack${rack}`,
    hosts: Array.from({ length: 50 }, (_, slot) => {
      const address = `${rack >> 8}.${rack & 255}.${slot + 1}`;
      const variables = Object.entries({
        ansible_host: `10.${address}`,
        ip: `172.${address}`,
        slot,
        zone: `z${rack % 3}`,
      });
      return { name: `node-${rack}-${slot}`, variables };
    }),
  }));
  const shared = Array.from({ length: 10 }, (_, index) => `setting_${index}: "{{ zone }}-${index}"`);
  const files: Files = { "group_vars/kube_node.yml": shared.join("\n") };
  const isYaml = format === "YAML";
  const lines = isYaml ? ["kube_node:", "  children:"] : ["[kube_node:children]", ...racks.map(({ name }) => name)];

  for (const rack of racks) {
    lines.push(isYaml ? `    ${rack.name}:\n      hosts:` : `[${rack.name}]`);
    for (const { name, variables } of rack.hosts) {
      const asYaml = variables.map(([key, value]) => `${key}: ${value}`);
      if (isYaml) lines.push([`        ${name}:`, ...asYaml].join("\n          "));
      else if (format === "INI") lines.push([name, ...variables.map((pair) => pair.join("="))].join(" "));
      else {
        lines.push(name);
        files[`host_vars/${name}.yml`] = asYaml.join("\n");
      }
    }
  }
  return { ...files, hosts: lines.join("\n") };
}

function show(label: string, { seconds, cpuSeconds, megabytes }: Cost, note = ""): void {
  const figures = `${seconds.toFixed(2).padStart(6)} s ${cpuSeconds.toFixed(2).padStart(6)} s CPU ${megabytes.toFixed(0).padStart(4)} MB`;
  console.log(`  ${label.padEnd(32)}${figures}  ${note}`.trimEnd());
}

function ratio(slow: Cost, fast: Cost): string {
  return `${(slow.seconds / fast.seconds).toFixed(1)} x the time, ${(slow.cpuSeconds / fast.cpuSeconds).toFixed(1)} x the CPU`;
}

function benchFormat(format: string): void {
  console.log(`inventory --list, ${format}`);
  let smaller: Cost | undefined;
  for (const count of [500, 5_000, 50_000]) {
    inDirectory(generate(count, format), (cwd) => {
      const listing = () => JSON.parse(readFileSync(join(cwd, "output"), "utf8"));
      const ours = measure(kubekeel, cwd, count > 5_000 ? 3 : 5);
      const listed = listing();
      if (Object.keys(listed._meta.hostvars).length !== count) throw new Error("the listing lacks hosts");
      show(`${count} hosts`, ours, smaller && `${ratio(ours, smaller)} (target: at most 12)`);
      smaller = ours;
      if (count !== 5_000) return;

      const theirs = measure(ansible, cwd, 1);
      if (!isDeepStrictEqual(listing(), listed)) throw new Error("the two listings differ");
      show(`${count} hosts, ansible-inventory`, theirs, `${ratio(theirs, ours)} (target: at least 10)`);
    });
  }
}

function benchRefusals(): void {
  console.log("refusals (target: under 1 s and 200 MB)");
  for (const [name, code, files] of oversizedInventories) {
    inDirectory(files(), (cwd) => {
      const cost = measure([...kubekeel, "--resolved"], cwd, 1);
      if (!readFileSync(join(cwd, "errors"), "utf8").includes(code))
        throw new Error(`${name} was not refused as ${code}`);
      show(name, cost);
    });
  }
}

export async function benchInventory(): Promise<void> {
  for (const format of ["INI", "YAML", "INI with host_vars"]) benchFormat(format);
  benchRefusals();
}
