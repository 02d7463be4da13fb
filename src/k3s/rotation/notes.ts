import type { K3sReview } from "../review.ts";
import { authoritiesAmong, type K3sRotation } from "./state.ts";

/** What the operator should know before confirming. */
export function notesOn(
  { servers, tokens, store, rotation: begun }: K3sReview,
  { names, dropsOld }: K3sRotation,
): readonly string[] {
  const hasSnapshots = store !== "external";
  const notes = [
    begun !== undefined &&
      `This run ends the rotation of ${names.join(", ")}, which is under way, and rotates nothing else.`,
    servers.length < (store === "etcd" ? 3 : 2) && "With so few servers, each restart is an outage of the API.",
    !hasSnapshots && "The CAs and keys are kept in the outside datastore: back it up first.",
    authoritiesAmong(names).length > 0 &&
      !dropsOld &&
      "The old CAs stay trusted, so whoever has their keys keeps access. If one has leaked, add --drop-old.",
    dropsOld &&
      "Dropping the old CAs is an outage for all that has only those: restart every pod afterwards, and fetch each kubeconfig again.",
    names.includes("ca") && "The hash in the K10 form of the tokens changes. Their passwords stay.",
    names.includes("token") && "Earlier snapshots need the former token. Take a new backup afterwards.",
    names.includes("token") &&
      !tokens.agent &&
      !names.includes("agent-token") &&
      "The agents get the servers' token. `kubekeel tokens rotate agent-token` gives them one of their own.",
    names.includes("service-account-key") &&
      "The present service-account key stays valid until the next rotation. Any key before it stops being valid now.",
    names.includes("encryption-key") &&
      servers.length > 1 &&
      "k3s encrypts the Secrets anew through one server. The others cannot read them until they have restarted.",
  ];
  return notes.filter((note) => note !== false);
}
