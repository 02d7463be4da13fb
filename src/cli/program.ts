import { Argument, Command, CommanderError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { KubekeelError } from "../errors.ts";
import { addBackupCommands } from "./backup-commands.ts";
import { addCertsCommands, addTokensCommands } from "./credential-commands.ts";
import { addExamples } from "./examples.ts";
import { addClusterFlags, countFrom, type OutputFlags, repeatable, yes } from "./flags.ts";
import type { Verb } from "./run.ts";

/** Makes a command's action. The verb's code is loaded only when it runs, which keeps `--help` quick. */
export type ActionOf = <Flags extends OutputFlags>(
  load: () => Promise<Verb<Flags>>,
) => (this: Command) => Promise<void>;

/** Resolves to the exit status. */
export async function runProgram(args: readonly string[]): Promise<number> {
  let status = 0;
  const actionOf: ActionOf = (load) =>
    async function () {
      const { runVerb } = await import("./run.ts");
      status = await runVerb(load, this.opts(), this.args);
    };

  const program = new Command("kubekeel")
    .description("Builds and operates highly available etcd, Kubernetes and k3s clusters from an Ansible inventory.")
    .version(manifest.version, "--version", "print the version")
    .helpOption("-h, --help", "show this help")
    .helpCommand("help [command]", "show a command's help")
    .enablePositionalOptions()
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  addClusterCommands(program, actionOf);
  addBackupCommands(program.command("backup").description("take, list and verify backups"), actionOf);
  addCertsCommands(program.command("certs").description("look after certificates"), actionOf);
  addTokensCommands(program.command("tokens").description("look after tokens and keys"), actionOf);
  addEtcdCommands(program.command("etcd").description("look after etcd"), actionOf);
  addLabCommands(program.command("lab").description("make and remove disposable local hosts"), actionOf);
  program
    .command("completion")
    .description("print the script that completes commands and flags in a shell")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(actionOf(async () => (await import("./commands/completion.ts")).completionVerb(program)));
  addExamples(program);

  try {
    await program.parseAsync(args, { from: "user" });
    return status;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0 || error.code === "commander.help") return error.exitCode;
    const { runVerb } = await import("./run.ts");
    return runVerb(() => Promise.reject(usageError(error, program, args)), { json: args.includes("--json") });
  }
}

function addClusterCommands(program: Command, actionOf: ActionOf): void {
  const verb = (name: string, description: string): Command => program.command(name).description(description);
  const prune = ["--prune", "remove the members and nodes that have left the inventory"] as const;

  addClusterFlags(verb("inventory", "print the inventory as Ansible reads it"), "Inventory")
    .requiredOption("--list", "print every host and group as JSON")
    .option("--resolved", "render templates")
    .action(actionOf(async () => (await import("./commands/inventory.ts")).inventoryVerb));
  addClusterFlags(verb("config", "show the cluster as the inventory describes it"), "Inventory").action(
    actionOf(async () => (await import("./commands/config.ts")).configVerb),
  );
  addClusterFlags(verb("plan", "show what apply would do, and change nothing"), "Inventory", "Connection", "Download")
    .option(...prune)
    .option("--out <file>", "also save the plan, for review and for `apply FILE`")
    .option("--detailed-exitcode", "exit with 2 if there are steps")
    .action(actionOf(async () => (await import("./commands/plan.ts")).planVerb));
  addClusterFlags(verb("apply", "show the plan, ask, and run it"), "Inventory", "Connection", "Download")
    .argument("[file]", "a saved plan; refused if the hosts or the inventory have changed since")
    .option(...prune)
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/apply.ts")).applyVerb));
  addClusterFlags(verb("adopt", "take over a cluster that another tool built"), "Inventory", "Connection", "Download")
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/adopt.ts")).adoptVerb));
  addClusterFlags(verb("status", "show health, versions, expiry and the last runs"), "Inventory", "Connection")
    .addOption(new Option("--prometheus", "print metrics in Prometheus's text format").conflicts("json"))
    .action(actionOf(async () => (await import("./commands/status.ts")).statusVerb));
  addClusterFlags(verb("kubeconfig", "print an admin kubeconfig, or merge it into yours"), "Inventory", "Connection")
    .option("--merge", "merge it into $KUBECONFIG or ~/.kube/config")
    .option("--replace", "with --merge, replace another cluster's entries of the same name")
    .action(actionOf(async () => (await import("./commands/kubeconfig.ts")).kubeconfigVerb));
  addClusterFlags(verb("restart", "drain and restart the hosts' services, in turns"), "Inventory", "Connection")
    .option("--reboot", "reboot each host instead")
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/restart.ts")).restartVerb));
  addClusterFlags(verb("restore", "replace the cluster's data with a backup's"), "Inventory", "Connection", "Download")
    .option("--from <backup|place>", "an archive, a snapshot, or a place for its newest (default: kubekeel_backup_to)")
    .addOption(repeatable("--identity <file>", "a file with age's secret keys; repeatable"))
    .option(...prune)
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/restore.ts")).restoreVerb));

  addClusterFlags(verb("recover", "rebuild a cluster that has lost its quorum"), "Inventory", "Connection", "Download")
    .option("--from <host>", "keep this survivor's data (default: the most advanced one's)")
    .option(...prune)
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/recover.ts")).recoverVerb));

  addClusterFlags(verb("reset", "delete the cluster from its hosts"), "Inventory", "Connection")
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/reset.ts")).resetVerb));
  addClusterFlags(verb("bundle", "pack all that the hosts need, for --mirror"), "Inventory", "Connection", "Download")
    .option("-o, --out <file>", "the archive to write (default: NAME.bundle.tar)")
    .addOption(repeatable("--arch <name>", "amd64 or arm64, in place of asking the hosts; repeatable"))
    .action(actionOf(async () => (await import("./commands/bundle.ts")).bundleVerb));
}

function addEtcdCommands(etcd: Command, actionOf: ActionOf): void {
  const verb = (name: string, description: string): Command =>
    addClusterFlags(etcd.command(name).description(description), "Inventory", "Connection");

  verb("defrag", "give back unused space, member by member, and clear the space alarm")
    .option(...yes)
    .action(actionOf(async () => (await import("./commands/etcd-defrag.ts")).etcdDefragVerb));
  verb("ctl", "run the members' etcdctl, with endpoints and certificates filled in")
    .usage("[options] -- <args...>")
    .argument("<args...>", "for etcdctl")
    .option("--events", "talk to the cluster for events")
    .action(actionOf(async () => (await import("./commands/etcd-ctl.ts")).etcdCtlVerb));
}

function addLabCommands(lab: Command, actionOf: ActionOf): void {
  const verb = (name: string, description: string): Command =>
    lab.command(name).description(description).option("--name <name>", "which lab (default: default)");
  const directory = ["--directory <dir>", "holds the lab's inventory, keys and disks"] as const;
  const json = ["--json", "print JSON, errors too"] as const;

  verb("up", "start the hosts and write their inventory")
    .option("--control-planes <count>", "control-plane hosts (default: 3)", countFrom(0))
    .option("--workers <count>", "workers (default: 2)", countFrom(0))
    .option("--etcd-hosts <count>", "hosts that run only etcd; given alone, the lab has no others", countFrom(0))
    .option("--kubernetes <version...>", "releases for the lab's mirror; the inventory names the first")
    .option(...directory)
    .option(...json)
    .action(actionOf(async () => (await import("./commands/lab.ts")).labUpVerb));
  verb("down", "end the hosts and delete their disks")
    .option(...directory)
    .option(...json)
    .action(actionOf(async () => (await import("./commands/lab.ts")).labDownVerb));
  verb("run", "run a command on the hosts' network")
    .argument("<command...>")
    .passThroughOptions()
    .action(actionOf(async () => (await import("./commands/lab.ts")).labRunVerb));
}

function usageError({ message }: CommanderError, program: Command, args: readonly string[]): KubekeelError {
  const command = program.commands.find((known) => known.name() === args[0]);
  const cause = message
    .replace(/^error: /, "")
    .replace(/\n\(Did/, " (did")
    .replace(/\. (\w)(.*)\.$/, (_, initial: string, rest: string) => `: ${initial.toLowerCase()}${rest}`);
  const path = [command, command?.commands.find((known) => known.name() === args[1])].flatMap(
    (one) => one?.name() ?? [],
  );
  const fix = command ? `see \`kubekeel ${path.join(" ")} --help\`` : "name a command first; see `kubekeel --help`";
  // An unknown `--flag=value` is quoted whole, and the value may be a secret.
  return new KubekeelError({ code: "usage", cause: cause.replace(/^(unknown option '[^=]*)=.*'/s, "$1'"), fix });
}
