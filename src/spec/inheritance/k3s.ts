export type K3sInheritance = Record<string, never>;
