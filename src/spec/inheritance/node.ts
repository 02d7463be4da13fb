export type NodeInheritance = Record<string, never>;
