import { etcdAdoption } from "./etcd.ts";
import { k3sAdoption } from "./k3s.ts";
import { kubernetesAdoption } from "./kubernetes.ts";
import type { Part } from "./part.ts";

export const parts: readonly Part[] = [etcdAdoption, kubernetesAdoption, k3sAdoption];
