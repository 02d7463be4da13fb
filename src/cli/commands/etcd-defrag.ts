import { etcdDefrag } from "../../operations/etcd-defrag.ts";
import { changeVerb } from "../change.ts";
import { yesOrNo } from "../confirmations.ts";

export const etcdDefragVerb = changeVerb(etcdDefrag, yesOrNo);
