import type { Handlers } from "../../engine/action.ts";
import type { Endpoint } from "../../engine/channels.ts";
import type { AmongPeers } from "../../etcd/quorum.ts";
import {
  type Cutting,
  cutAuthorities,
  extendAuthorities,
  type OnAuthorities,
  type ServiceKeyChange,
  storeServiceKey,
} from "./authorities.ts";
import { type OnServer, restartRenewed, storeAgentToken } from "./credentials.ts";
import { rotateEncryption } from "./encryption.ts";
import { awaitAdmission, type Clearing, clearK3s, forgetNode, forgetPassword, type OnNode } from "./joining.ts";
import { type Saving, saveK3s } from "./snapshot.ts";
import { type Removal, removeK3s } from "./teardown.ts";
import { rotateToken, type TokenChange } from "./token-change.ts";
import { awaitApi, awaitNode, skipIfRegistered } from "./waits.ts";

export type K3sAction =
  | { readonly type: "await-api"; readonly unit: string; readonly server: Endpoint }
  | ({ readonly type: "await-node"; readonly unit: string } & OnNode)
  | ({ readonly type: "await-admission" } & AmongPeers)
  | ({ readonly type: "clear-k3s" } & Clearing)
  | ({ readonly type: "forget-node" | "forget-password" | "skip-if-registered" } & OnNode)
  | ({ readonly type: "save-k3s" } & Saving)
  | ({ readonly type: "restart-renewed" | "rotate-encryption" } & OnServer)
  | ({ readonly type: "extend-authorities" } & OnAuthorities)
  | ({ readonly type: "cut-authorities" } & Cutting)
  | ({ readonly type: "store-service-key" } & ServiceKeyChange)
  | ({ readonly type: "store-agent-token"; readonly password: string } & OnServer)
  | ({ readonly type: "rotate-token" } & TokenChange)
  | ({ readonly type: "remove-k3s" } & Removal);

export const k3sHandlers: Handlers<K3sAction> = {
  "await-api": awaitApi,
  "await-node": awaitNode,
  "skip-if-registered": skipIfRegistered,
  "await-admission": awaitAdmission,
  "clear-k3s": (action, { connection }) => clearK3s(connection, action),
  "forget-node": forgetNode,
  "forget-password": forgetPassword,
  "save-k3s": saveK3s,
  "restart-renewed": restartRenewed,
  "rotate-encryption": rotateEncryption,
  "extend-authorities": extendAuthorities,
  "cut-authorities": cutAuthorities,
  "store-service-key": storeServiceKey,
  "store-agent-token": storeAgentToken,
  "rotate-token": rotateToken,
  "remove-k3s": (action, { connection }) => removeK3s(connection, action),
};
