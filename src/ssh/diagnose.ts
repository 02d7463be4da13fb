import { readFileSync } from "node:fs";
import type { Problem } from "../errors.ts";
import type { Login } from "./types.ts";

type Finding = Pick<Problem, "code" | "cause" | "fix">;

export interface Diagnosis {
  readonly problem: Problem;
  /** The server hung up before the key exchange, as sshd does past MaxStartups. Another try may well succeed. */
  readonly dropped: boolean;
}

const checkAddress = "check ansible_host and ansible_port, and that the host is up";

/** What OpenSSH says, and what it means. The first match counts. */
const symptoms: readonly (readonly [RegExp, (login: Login) => Finding])[] = [
  [
    /IDENTIFICATION HAS CHANGED|REVOKED HOST KEY/,
    () => ({
      code: "host-key-rejected",
      cause: "the SSH host key differs from the one in known_hosts",
      fix: "if the host was reinstalled, remove the old key with `ssh-keygen -R ADDRESS`; if not, find out who answers",
    }),
  ],
  [
    /Host key verification failed/,
    () => ({
      code: "host-key-rejected",
      cause: "the SSH host key is not in known_hosts",
      fix: "check the key by logging in once with ssh, or pass --ssh-common-args='-o StrictHostKeyChecking=accept-new'",
    }),
  ],
  [
    /UNPROTECTED PRIVATE KEY/,
    () => ({ code: "login-failed", cause: "ssh ignores a private key that others can read", fix: "chmod 600 the key" }),
  ],
  [
    /Too many authentication failures/,
    () => ({
      code: "login-failed",
      cause: "the host gave up before the right key was offered",
      fix: "name the key with --private-key, and pass --ssh-common-args='-o IdentitiesOnly=yes'",
    }),
  ],
  [/Permission denied \(/, refusedLogin],
  [
    /[Bb]ad configuration option|Bad owner or permissions|(unknown|illegal) option|command-line|line \d+: /,
    () => ({
      code: "setting-invalid",
      cause: "ssh rejects its arguments or its configuration",
      fix: "correct the SSH arguments in the inventory, in ansible.cfg or on the command line, or ~/.ssh/config",
    }),
  ],
  [
    /[Ss]tdio forwarding (request )?failed/,
    () =>
      unreachable("the bastion cannot reach the host", `${checkAddress}, and that the bastion allows TCP forwarding`),
  ],
  [/Could not resolve hostname/, () => unreachable("the host's name does not resolve", "set ansible_host, or fix DNS")],
  [
    /Connection refused/,
    () => unreachable("nothing listens on the SSH port", "check ansible_port, and that sshd runs"),
  ],
  [/No route to host|Network is unreachable/, () => unreachable("there is no route to the host", checkAddress)],
  [
    /timed out/,
    () => unreachable("the SSH connection timed out", `${checkAddress}; a larger ansible_timeout waits longer`),
  ],
  [
    /Unable to negotiate/,
    () =>
      unreachable("ssh and the host have no algorithm in common", "allow one that the host offers in ~/.ssh/config"),
  ],
];

const hungUp = /(kex|ssh)_exchange_identification|Connection (closed|reset) by|Exceeded MaxStartups/;

/** Why ssh could not log in, from what it printed. */
export function diagnose(host: string, login: Login, output: string): Diagnosis {
  const about = { host, details: lastLines(output) };
  const explain = symptoms.find(([symptom]) => symptom.test(output))?.[1];
  if (explain) return { problem: { ...explain(login), ...about }, dropped: false };

  const dropped = hungUp.test(output);
  const finding = dropped
    ? unreachable("the server hung up before the login", "check sshd's log and MaxStartups, on a jump host too")
    : unreachable("ssh could not connect", "try the same login with `ssh -v`");
  return { problem: { ...finding, ...about }, dropped };
}

export function lastLines(output: string): string[] {
  const lines = output.split("\n").map((line) => line.trim());
  return lines.filter((line) => line !== "").slice(-6);
}

function unreachable(cause: string, fix: string): Finding {
  return { code: "host-unreachable", cause, fix };
}

function refusedLogin({ user, password, privateKeyFile }: Login): Finding {
  const code = "login-failed";
  const login = user === undefined ? "the login" : `the login as ${user}`;
  if (password !== undefined) {
    return { code, cause: `${login} with a password was refused`, fix: "check ansible_user and ansible_password" };
  }
  return {
    code,
    cause: `${login} was refused`,
    fix: "check ansible_user and the key (--private-key, or ssh-add if it has a passphrase), or pass -k for a password",
    ...(privateKeyFile === undefined ? {} : keyFault(privateKeyFile)),
  };
}

/** In batch mode ssh passes over a key that it cannot unlock without a word. */
function keyFault(path: string): Omit<Finding, "code"> | undefined {
  let text: string;
  try {
    text = readFileSync(path, "latin1");
  } catch {
    if (path.startsWith("~")) return undefined;
    return {
      cause: `the private key ${path} cannot be read`,
      fix: "correct --private-key or ansible_private_key_file",
    };
  }
  const body = Buffer.from(text.replace(/-----.*-----/g, ""), "base64").toString("latin1");
  const locked = text.includes("ENCRYPTED") || /^openssh-key-v1\0.{4}(?!none)/s.test(body);
  if (!locked) return undefined;
  return {
    cause: `the login was refused, and the private key ${path} has a passphrase`,
    fix: `unlock it with \`ssh-add ${path}\`; if the agent has it already, check ansible_user`,
  };
}
