import { cannotAdopt } from "../../engine/legacy.ts";
import type { Part } from "./part.ts";

export const k3sAdoption: Part = {
  async read({ hosts }) {
    const own = hosts.filter(({ record }) => record.layout.k3s);
    return new Map(
      own.map(({ name }) => [
        name,
        { settings: {}, obstacles: [cannotAdopt(name, "it runs k3s, which kubekeel cannot adopt")] },
      ]),
    );
  },
  files: () => [],
  steps: () => [],
};
