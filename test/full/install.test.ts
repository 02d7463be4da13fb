import { execFile } from "node:child_process";
import { copyFile, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { etcdctl, inventoryOf, members, type Options } from "../support/cluster.ts";
import { startLab, type TestLab } from "../support/lab.ts";

const checkout = resolve(import.meta.dirname, "../..");
let lab: TestLab;
let options: Options;

beforeAll(async () => {
  lab = await startLab({ hosts: members.length });
  options = await inventoryOf(lab, { etcd: members });
});
afterAll(() => lab?.down());

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) => {
    throw new Error(`${program} ${args.join(" ")}:\n${error.stdout}${error.stderr}`);
  });
  return stdout;
}

/** A repository of the files as they are now, so that the test does not lag a commit behind. */
async function repository(): Promise<string> {
  const folder = join(lab.scratch, "repository");
  await mkdir(folder);
  await run(
    checkout,
    "sh",
    "-c",
    'git ls-files -zco --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -xC "$0"',
    folder,
  );
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "All"]]) await run(folder, "git", ...args);
  return folder;
}

const sources = {
  // With no registry to turn to.
  async "npm pack"() {
    await run(checkout, "npm", "pack", "--pack-destination", lab.scratch);
    const archive = (await readdir(lab.scratch)).find((name) => name.endsWith(".tgz"));
    return ["--offline", "--cache", join(lab.scratch, "empty-cache"), join(lab.scratch, archive)];
  },
  "a git URL": async () => [`git+${pathToFileURL(await repository())}`],
};

test.each(Object.keys(sources))(
  "installed from %s, the command and the library each build a cluster",
  async (source) => {
    const project = join(lab.scratch, source);
    await mkdir(project);
    await writeFile(join(project, "package.json"), '{"type": "module"}');
    await run(project, "npm", "install", "--no-audit", "--no-fund", ...(await sources[source]()));
    expect(await readFile(join(project, "node_modules/kubekeel/dist/THIRD-PARTY-LICENSES.txt"), "utf8")).toContain(
      "== yaml",
    );

    const kubekeel = (...args: string[]) =>
      run(project, "node_modules/.bin/kubekeel", ...args, "-i", options.inventory);
    await kubekeel("apply", "--mirror", lab.mirror, "--yes");
    const [{ members: listed }] = JSON.parse(await kubekeel("status", "--json")).etcd;
    expect(listed.map(({ id }) => id).sort()).toEqual(
      (await etcdctl(lab, "node1", "member list")).match(/^\w+/gm).sort(),
    );
    await kubekeel("reset", "--yes");

    await copyFile(join(checkout, "examples/converge.ts"), join(project, "converge.ts"));
    const types = ["--types", "node", "--typeRoots", join(checkout, "node_modules/@types")];
    await run(
      project,
      join(checkout, "node_modules/.bin/tsc"),
      "--strict",
      "--module",
      "nodenext",
      ...types,
      "converge.ts",
    );
    const converge = () => run(project, process.execPath, "converge.js", options.inventory, lab.mirror);
    expect(await converge()).toMatch(/^[1-9]\d* steps, healthy$/m);
    expect(await converge()).toBe("0 steps, healthy\n");
    await kubekeel("reset", "--yes");
  },
);
