export type EtcdInheritance = Record<string, never>;
