import { cannotAdopt } from "../../engine/legacy.ts";
import type { Part } from "./part.ts";

export const etcdAdoption: Part = {
  async read({ hosts }) {
    const own = hosts.filter(({ record }) => record.layout.members.length > 0);
    return new Map(
      own.map(({ name }) => [
        name,
        { settings: {}, obstacles: [cannotAdopt(name, "it runs etcd, which kubekeel cannot adopt")] },
      ]),
    );
  },
  files: () => [],
  steps: () => [],
};
