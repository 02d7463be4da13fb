import type { Handlers } from "../../engine/action.ts";
import { waitUntil } from "../../engine/wait.ts";
import { KubekeelError } from "../../errors.ts";
import { markPath } from "../../host/files.ts";
import { marks } from "../../host/record.ts";
import { mustRun } from "../../host/script.ts";
import { teardownFunctions } from "../../host/teardown.ts";
import { unitFailure } from "../../host/units.ts";
import { sh } from "../../ssh/quote.ts";
import { readyCheck, vipPaths, vipPidFile, vipUnit } from "./layout.ts";
import { notOneHolder } from "./status.ts";

export type VipAction =
  | { readonly type: "await-vip"; readonly address: string; readonly hosts: readonly string[] }
  | { readonly type: "hand-vip-over"; readonly address: string }
  | { readonly type: "check-vip" | "remove-vip" };

/** Needs `teardownFunctions`. */
export const stopVipScript = sh`
if own ${vipUnit}; then halt ${vipUnit}; fi
`;

export const vipHandlers: Handlers<VipAction> = {
  // keepalived tells its peers that it is leaving, and comes back as one of those that wait. A peer whose priority
  // changes just then starts its wait afresh, so the one restarted last first gets time to notice that it is ready.
  "hand-vip-over": ({ address }, { connection }) =>
    mustRun(
      connection,
      "hand the virtual IP over",
      sh`[[ -z $(ip -o address show to ${`${address}/32`}) ]] || { sleep ${readyCheck.everySeconds + readyCheck.maxSeconds}; systemctl try-restart ${vipUnit}; }`,
    ),

  // systemd calls the unit started before keepalived has read anything.
  async "check-vip"(_, { connection, signal }) {
    const script = sh`keepalived --config-test --use-file ${vipPaths.config}`;
    const { status, stderr } = await connection.run(script, { signal, timeoutMs: 30_000 });
    if (status !== 0)
      throw await unitFailure(connection, vipUnit, `keepalived refuses its configuration: ${stderr.trim()}`);
  },

  async "await-vip"({ address, hosts }, context) {
    // One that has just started listens for four seconds before it would take the address.
    const script = sh`
while (($(date +%s) - $(stat -c %Y ${vipPidFile} || echo 0) < 5)); do sleep 0.2; done
ip -o address show to ${`${address}/32`}`;
    let holders: readonly string[] = [];
    const check = async (): Promise<string | undefined> => {
      const found = await Promise.all(
        hosts.map((host) => mustRun(context.connectionTo(host), "list its addresses", script)),
      );
      holders = hosts.filter((_, index) => found[index] !== "");
      return holders.length === 1 ? undefined : `one host to hold it, not ${holders.length}`;
    };
    await waitUntil({ seconds: 20, check, failure: () => new KubekeelError(notOneHolder(address, holders)) }, context);
  },

  // The unit's file goes last, since the planner tells by it that there is something to remove.
  async "remove-vip"(_, { connection }) {
    const script = sh`rm -f -- ${markPath(marks.owed(vipUnit))} ${Object.values(vipPaths)}; systemctl daemon-reload`;
    await mustRun(connection, "remove the virtual IP", teardownFunctions + stopVipScript + script);
  },
};
