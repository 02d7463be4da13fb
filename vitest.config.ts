import { defineConfig } from "vitest/config";

const minutes = 60_000;

// Lab hosts share the machine's cores, so their test files run one after another, and after the unit tests.
const onRealHosts = (name: string, groupOrder: number) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    fileParallelism: false,
    testTimeout: 10 * minutes,
    hookTimeout: 15 * minutes,
    sequence: { groupOrder },
  },
});

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/unit/**/*.test.ts"],
          testTimeout: minutes,
          hookTimeout: minutes,
          maxWorkers: "100%",
        },
      },
      onRealHosts("hosts", 1),
      onRealHosts("full", 2),
      { test: { name: "bench", include: ["bench/*.model.ts"], testTimeout: 10 * minutes } },
    ],
  },
});
