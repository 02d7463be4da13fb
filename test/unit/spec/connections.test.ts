import { expect, test } from "vitest";
import { problemsFrom, sourceOf } from "./support.ts";

const hosts = "[etcd]\na";

async function targetOf(variables, flags = {}, files = {}) {
  const source = await sourceOf({ hosts, "host_vars/a.yml": variables, ...files }, flags);
  return source.targets()[0];
}

test("with nothing said, SSH's own configuration decides", async () => {
  expect(await targetOf({})).toEqual({ name: "a", address: "a", sshArgs: [], local: false, become: true });
});

test("variables beat flags, which beat ansible.cfg", async () => {
  const files = {
    "ansible.cfg":
      "[defaults]\nremote_user=cfg\nremote_port=22\nprivate_key_file=/cfg\n[ssh_connection]\nssh_common_args=-4",
  };
  const flags = { user: "flag", privateKey: "/flag", sshCommonArgs: "-6", password: "k", becomePassword: "K" };
  const variables = {
    ansible_user: "var",
    ansible_port: "2222",
    ansible_ssh_private_key_file: "/var",
    ansible_ssh_common_args: "-C",
    ansible_ssh_pass: 1234,
    ansible_become_pass: " spaces ",
  };
  const login = ({ user, port, privateKeyFile, sshArgs, password, becomePassword }) => [
    user,
    port,
    privateKeyFile,
    ...sshArgs,
    password,
    becomePassword,
  ];
  expect(login(await targetOf({}, {}, files))).toEqual(["cfg", 22, "/cfg", "-4", undefined, undefined]);
  expect(login(await targetOf({}, flags, files))).toEqual(["flag", 22, "/flag", "-6", "k", "K"]);
  expect(login(await targetOf(variables, flags, files))).toEqual(["var", 2222, "/var", "-C", "1234", " spaces "]);
});

test("the ssh-specific name beats the general one", async () => {
  expect(await targetOf({ ansible_host: "general", ansible_ssh_host: "specific" })).toMatchObject({
    address: "specific",
  });
});

test("arguments are split and ordered as Ansible does, and nothing in them is expanded", async () => {
  const target = await targetOf({
    ansible_ssh_extra_args: "-o 'SetEnv=A=$HOME `id`'",
    ansible_ssh_common_args: '-o ProxyCommand="ssh -W %h:%p jump"',
    ansible_host_key_checking: "False",
    ansible_ssh_args: "-C",
  });
  expect(target.sshArgs.join("|")).toBe(
    "-C|-o|StrictHostKeyChecking=no|-o|ProxyCommand=ssh -W %h:%p jump|-o|SetEnv=A=$HOME `id`",
  );
});

test("a key's path starts at home or at the working directory", async () => {
  const atHome = await targetOf({ ansible_private_key_file: "~/.ssh/id" }, { env: { HOME: "/home/op" } });
  expect(atHome.privateKeyFile).toBe("/home/op/.ssh/id");
  expect((await targetOf({}, { privateKey: "keys/id" })).privateKeyFile).toBe(`${process.cwd()}/keys/id`);
});

test("sudo is used unless the user says not to and does not pass -b", async () => {
  expect((await targetOf({ ansible_become: "no" })).become).toBe(false);
  expect((await targetOf({ ansible_become: "no" }, { become: true })).become).toBe(true);
  expect((await targetOf({}, { become: false })).become).toBe(true);
});

test("hosts are reached through the bastion, unless they are local or have a proxy", async () => {
  const source = await sourceOf(
    {
      hosts: `bastion ansible_host=203.0.113.1 ansible_user=jump ansible_port=2200
[etcd]
a
b ansible_connection=local
c ansible_ssh_common_args='-o ProxyJump=other'`,
    },
    { user: "op" },
  );
  expect(source.targets().map(({ name, user, local, bastion }) => [name, user, local, bastion])).toEqual([
    ["a", "op", false, { address: "203.0.113.1", user: "jump", port: 2200, sshArgs: [] }],
    ["b", "op", true, undefined],
    ["c", "op", false, undefined],
  ]);
});

test.each([
  ["ansible_connection", "winrm", "setting-unsupported"],
  ["ansible_become_method", "su", "setting-unsupported"],
  ["ansible_become_user", "admin", "setting-unsupported"],
  ["ansible_host", "-oProxyCommand=x", "setting-invalid"],
  ["ansible_user", "-x", "setting-invalid"],
  ["ansible_port", 70000, "setting-invalid"],
  ["ansible_ssh_common_args", "-o 'open", "setting-invalid"],
])("%s: %s is refused by name", async (name, value, code) => {
  const source = await sourceOf({ hosts, "host_vars/a.yml": { [name]: value } });
  const expected = [{ code, host: "a", at: { line: 1 }, cause: expect.stringContaining(name) }];
  expect(problemsFrom(() => source.targets())).toMatchObject(expected);
  expect(problemsFrom(() => source.check())).toMatchObject(expected);
});

test("passwords are to be masked, and never described", async () => {
  const variables = { ansible_password: "login-pw", https_proxy: "http://op:proxy-pw@proxy.test:3128" };
  const source = await sourceOf({ hosts, "host_vars/a.yml": variables }, { becomePassword: "sudo-pw" });
  expect(source.secrets()).toEqual(["login-pw", "proxy-pw", "sudo-pw"]);
  expect(JSON.stringify(source.describe())).not.toContain("-pw");
});
