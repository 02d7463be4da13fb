import { architectureNames } from "../../artifacts/catalogue.ts";
import { boolean, integer, oneOf } from "../kinds.ts";
import { rows } from "./setting.ts";

export const defaultRelayPort = 10_280;

/** As with `rollout`, these are no part of the cluster, and have no `default`. */
export const transfers = rows(
  { scope: "cluster", usedBy: "all" },
  {
    kubekeel_relay_port: {
      kind: integer(0, 65_535, "a port, or 0"),
      unset: `\`${defaultRelayPort}\``,
      doc: "Where hosts serve large files to each other during a run. With `0`, they do not.",
    },
    download_localhost: {
      kind: boolean,
      unset: "`false`",
      doc: "Hosts never fetch a program from its download site themselves.",
    },
    host_architecture: {
      kind: oneOf(architectureNames, "any other"),
      scope: "host",
      unset: "the host's own",
      doc: "What `bundle` takes for a host that it cannot ask.",
    },
  },
);
