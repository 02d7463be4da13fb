import { copiesDigest, secretsToCopy } from "../../../../src/backup/timer/copies.ts";
import { timerFiles, timerPaths, timerUnit } from "../../../../src/backup/timer/layout.ts";
import type { Part } from "../parts.ts";

export const units: Part["units"] = {
  [timerUnit]: { launch: (_, host) => host.update(timerUnit, { phase: "up", loaded: new Map() }), comeUp: () => true },
};

export const handlers: Part["handlers"] = (run, host) => ({
  "copy-backup-keys"({ holders, recipients }) {
    const hosts = holders.map((name) => {
      const holder = run.world.host(name);
      const files = new Map([...holder.files].map(([path, { content }]) => [path, content]));
      return { name, files, record: holder.facts().record };
    });
    const secrets = secretsToCopy(hosts);
    host.put(timerPaths.copiesDigest, copiesDigest(secrets, hosts[0].record, recipients));
    run.note(`copied ${secrets.size} keys for backups to`, host.name);
  },
  async "check-backup-place"() {
    await run.until("service-failed", () => run.world.finishStart(host, timerUnit));
  },
  "remove-backup-timer"() {
    host.services.delete(timerUnit);
    for (const path of [...timerFiles, timerPaths.copiesDigest]) host.files.delete(path);
  },
});
