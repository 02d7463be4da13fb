import { cannotAdopt } from "../../engine/legacy.ts";
import type { Part } from "./part.ts";

export const kubernetesAdoption: Part = {
  async read({ hosts }) {
    const own = hosts.filter(({ record }) => record.layout.node);
    return new Map(
      own.map(({ name }) => [
        name,
        { settings: {}, obstacles: [cannotAdopt(name, "it runs Kubernetes, which kubekeel cannot adopt")] },
      ]),
    );
  },
  files: () => [],
  steps: () => [],
};
