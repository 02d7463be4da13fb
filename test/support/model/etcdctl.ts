import { following, idOf, type Listed, type Raft, replicate } from "./etcd.ts";
import type { Host } from "./host.ts";
import type { World } from "./world.ts";

// What an operator does to the member list behind kubekeel's back.

export function relist(world: World, raft: Raft, members: readonly Listed[]): void {
  const heard = following(world, raft);
  raft.members = members;
  raft.index++;
  replicate(world, raft, heard);
}

export function addByHand(world: World, raft: Raft, { address }: Host, isLearner: boolean): void {
  const url = `https://${address}:${raft.unit === "etcd" ? 2380 : 2382}`;
  const added = { id: idOf(`${url} ${raft.index}`), name: "", peerUrls: [url], clientUrls: [], isLearner };
  relist(world, raft, [...raft.members, added]);
}
