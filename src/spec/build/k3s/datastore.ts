import type { K3sDatastore } from "../../k3s.ts";
import type { Complaint } from "../../reader.ts";
import type { Context } from "../context.ts";
import type { Shared } from "./agreement.ts";
import { namesOf } from "./endpoint.ts";
import type { NodeOptions } from "./options.ts";

const fileKeys = ["datastore-cafile", "datastore-certfile", "datastore-keyfile"] as const;

export function buildDatastore(context: Context, servers: readonly NodeOptions[], shared: Shared): K3sDatastore {
  const { read, layout } = context;
  const endpoint = shared["datastore-endpoint"]?.toString();
  const founder = servers.find((server) => server.get("cluster-init") === true);
  const embeds = read.get("k3s_etcd_datastore");
  const external = read.get("use_external_database");
  const [server] = servers;
  const isKnown = servers.every((each) => each.isKnown);
  const refuseEmbedding = (rival: string): void => {
    const complaint = (asker: string): Complaint => ({
      cause: `${asker} asks for embedded etcd, and ${rival}`,
      fix: "keep one of the two",
    });
    if (embeds) read.refuse(["k3s_etcd_datastore"], complaint("k3s_etcd_datastore"));
    else founder?.refuse(["cluster-init"], complaint("cluster-init"));
  };

  const [caFile, certFile, keyFile] = fileKeys.map((key) => shared[key]?.toString());
  if (endpoint !== undefined && !layout.ownEtcd) {
    refuseEmbedding("datastore-endpoint for an outside datastore");
    return { kind: "outside", endpoint, caFile, certFile, keyFile };
  }
  for (const key of fileKeys.filter((each) => isKnown && shared[each])) {
    const why = layout.ownEtcd ? "kubekeel issues the certificates for its own etcd" : "datastore-endpoint is not set";
    server?.warn([key], { cause: `${key} has no effect, since ${why}`, fix: "remove it" });
  }

  if (layout.ownEtcd) {
    if (read.get("etcd_events_cluster_enabled")) {
      const cause = "the etcd for events is built, but k3s keeps its Events in the main one";
      read.warn(["etcd_events_cluster_enabled"], { cause, fix: "remove etcd_events_cluster_enabled" });
    }
    refuseEmbedding("the group `etcd` for one on its hosts");
    if (endpoint !== undefined && !leadsToMembers(context, endpoint)) {
      server?.refuse(["datastore-endpoint"], {
        cause:
          "datastore-endpoint names other hosts than those of the group `etcd`, on which kubekeel builds the datastore",
        fix: "remove datastore-endpoint to use that etcd, or rename the group to use the other datastore",
      });
    }
    return { kind: "own-etcd" };
  }

  if (isKnown && external) {
    read.refuse(["use_external_database"], {
      cause: "use_external_database is on, but no server has datastore-endpoint",
      fix: "add it to the servers' options, or put hosts in a group `etcd` to have kubekeel build one",
    });
  } else if (isKnown && embeds === false && (servers.length > 1 || founder)) {
    read.refuse(["k3s_etcd_datastore"], {
      cause: `k3s_etcd_datastore is false, but ${founder ? "cluster-init asks for etcd" : "SQLite holds only one server"}`,
      fix: "set it to true, or give the servers a datastore-endpoint",
    });
  }
  return { kind: servers.length > 1 || embeds || founder ? "embedded-etcd" : "sqlite" };
}

function leadsToMembers(context: Context, endpoint: string): boolean {
  const { read, layout } = context;
  if (read.source.awaitsFacts) return /^https?:/.test(endpoint);
  const names = layout.members.flatMap((host) => [...namesOf(context, host), read.get("etcd_address", host)]);
  return endpoint
    .split(",")
    .every((url) => /^https?:/.test(url) && URL.canParse(url) && names.includes(new URL(url).hostname));
}
