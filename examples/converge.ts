// Usage: node converge.js INVENTORY [MIRROR]
// Applies an inventory unattended, unless that would mean an outage or destroy something.
import { apply, KubekeelError, type Plan, type RunEvent, status } from "kubekeel";

const [inventory, mirror] = process.argv.slice(2);
const options = { inventory, mirror, env: process.env };

function isHarmless({ steps }: Plan): boolean {
  return steps.every(({ outage, impact }) => !outage && impact !== "destructive");
}

function log(event: RunEvent): void {
  if (event.type === "step-done") console.log(`${event.host}: ${event.summary}`);
}

try {
  const { done } = await apply({ ...options, confirm: isHarmless, onEvent: log });
  const { healthy } = await status(options);
  console.log(`${done} steps, ${healthy ? "healthy" : "unhealthy"}`);
  process.exitCode = healthy ? 0 : 2;
} catch (error) {
  if (!(error instanceof KubekeelError)) throw error;
  for (const { code, host, cause, fix } of error.problems)
    console.error(`${code}: ${host ?? "all hosts"}: ${cause}; ${fix}`);
  process.exitCode = 1;
}
