import { appendFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Vault } from "ansible-vault";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  changed,
  converged,
  etcdctl,
  inventoryOf,
  kubekeel,
  members,
  type Options,
  onEach,
  runningWith,
} from "../support/cluster.ts";
import { type CommandResult, startLab, type TestLab } from "../support/lab.ts";

const vaultPassword = "open sesame";
const sudoPassword = `it's a "$ecret" \\ phrase`;
const quota = "3141592653";

/** On the same link as the SSH address, so that the kernel does not choose it as the source of a connection. */
const ipOf = (host: string) => `10.77.0.${200 + lab.host(host).number}`;

let lab: TestLab;
let options: Options;
let firstApply: CommandResult;

function vaulted(name: string, value: string): string {
  const lines = new Vault({ password: vaultPassword }).encryptSync(value).trim().split("\n");
  return `${name}: !vault |\n${lines.map((line) => `  ${line}\n`).join("")}`;
}

/** Only the bastion may log in as the inventory's user. */
function harden(host: string): Promise<string> {
  const user = lab.connection.ansible_user;
  const script = `
    IFS= read -r password; echo "${user}:$password" | chpasswd
    printf '%s\\n' '${user} ALL=(ALL) ALL' 'Defaults umask=0027, umask_override' >/etc/sudoers.d/${user}
    sed -i '1i umask 027' /home/${user}/.bashrc
    mount -t tmpfs -o noexec tmpfs /tmp
    printf '%s\\n' 'DisableForwarding yes' 'AllowUsers root ${user}@${lab.host("node4").address}' >/etc/ssh/sshd_config.d/00-test.conf
    systemctl restart ssh
    ip address add ${ipOf(host)}/24 dev eth0`;
  return lab.exec(host, script, `${sudoPassword}\n`);
}

beforeAll(async () => {
  lab = await startLab({ hosts: 4 });
  await Promise.all(members.map(harden));

  const passwordFile = join(lab.scratch, "vault-password");
  await writeFile(passwordFile, `${vaultPassword}\n`);
  options = { ...(await inventoryOf(lab, { etcd: members })), vaultIds: [passwordFile] };
  await appendFile(
    join(options.inventory, "hosts.ini"),
    `${members.map((host) => `${host} ip=${ipOf(host)}\n`).join("")}[bastion]\nbastion ansible_host=${lab.host("node4").address}\n`,
  );
  await writeFile(
    join(options.inventory, "group_vars", "etcd.yml"),
    vaulted("ansible_become_password", sudoPassword) + vaulted("vault_quota", quota),
  );
  firstApply = await kubekeel(["apply", "--yes", "-v"], options);
});
afterAll(() => lab?.down());

test("hardened hosts behind a bastion become a healthy cluster, given a vaulted sudo password", async () => {
  expect(firstApply.status, firstApply.stderr).toBe(0);
  expect((await converged(options)).etcd[0].members).toHaveLength(3);

  const direct = await lab.run([lab.files.ssh, "-o", "BatchMode=yes", "node1", "true"]);
  expect(direct.stderr).toContain("Permission denied");
  expect(await lab.exec("node4", "ls -d /var/lib/kubekeel 2>/dev/null || true")).toBe("");
});

test("the members use `ip`, and not the SSH address", async () => {
  const listed = await etcdctl(lab, "node1", "member list");
  for (const host of members)
    expect(listed).toContain(`${host}, https://${ipOf(host)}:2380, https://${ipOf(host)}:2379`);
});

test("the hosts' umask has no effect on the files", async () => {
  const modes = "cd /etc/ssl/etcd/ssl; stat -c %a . ca.pem ca-key.pem /usr/local/bin/etcdctl | xargs";
  expect(await onEach(lab, members, modes)).toEqual(members.map(() => "755 644 600 755"));
});

test("a vaulted setting reaches etcd, and neither it nor a password is in any output or journal", async () => {
  const change = changed(options, { etcd_quota_backend_bytes: "{{ vault_quota }}" });
  const planned = await kubekeel(["plan", "-v"], change);
  expect(planned.stdout).toMatch(/\+ ?ETCD_QUOTA_BACKEND_BYTES="?\*{8}/);
  const rolled = await kubekeel(["apply", "--yes", "--json"], change);
  expect(rolled.status, rolled.stderr).toBe(0);
  expect(await runningWith(lab, "ETCD_QUOTA_BACKEND_BYTES")).toEqual([quota, quota, quota]);

  const output = [firstApply, planned, rolled].map(({ stdout, stderr }) => stdout + stderr).join("");
  const journals = await onEach(lab, members, "journalctl --no-pager -o cat");
  expect(output).not.toContain(quota);
  expect(output + journals.join("")).not.toMatch(/\$ecret|open sesame/);
});
