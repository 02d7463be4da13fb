// `k3s certificate` and `k3s secrets-encrypt`.
import { cpSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { trustServer } from "./https.ts";

const options = {
  "data-dir": { type: "string", default: "/var/lib/rancher/k3s" },
  server: { type: "string", default: "https://127.0.0.1:6443" },
  path: { type: "string", default: "" },
  force: { type: "boolean", default: false },
  output: { type: "string", default: "text" },
} as const;

function filesIn(directory: string): string[] {
  if (!statSync(directory, { throwIfNoEntry: false })) return [];
  return readdirSync(directory, { recursive: true, encoding: "utf8" }).filter((file) => /\.(crt|key)$/.test(file));
}

export async function runCommand(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const inData = (path: string): string => join(values["data-dir"], path);
  const ask = async (path: string, body?: object): Promise<string> => {
    const token = readFileSync(inData("server/token"), "utf8").trim();
    return (await trustServer(values.server, token, "server"))(path, {}, body);
  };

  switch (positionals.join(" ")) {
    case "certificate rotate": {
      cpSync(inData("server/tls"), inData(`server/tls-${Math.floor(Date.now() / 1000)}`), { recursive: true });
      const files = ["server/tls", "agent"].flatMap((one) =>
        filesIn(inData(one)).map((file) => inData(join(one, file))),
      );
      for (const file of files) if (!/(-ca\.\w+|\/service\.key)$/.test(file)) rmSync(file);
      return;
    }
    case "certificate rotate-ca": {
      const files = filesIn(join(values.path, "tls")).map((file) => {
        const path = join(values.path, "tls", file);
        return [file, { content: readFileSync(path, "utf8"), writtenAt: statSync(path).mtimeMs }];
      });
      await ask(`/v1-k3s/cert/cacerts?force=${values.force}`, Object.fromEntries(files));
      return console.log("certificates saved to datastore");
    }
    case "secrets-encrypt status":
      return console.log(await ask("/v1-k3s/encrypt/status"));
    case "secrets-encrypt rotate-keys":
      await ask("/v1-k3s/encrypt/config", { stage: "rotate_keys" });
      return console.log("keys rotated, reencryption finished");
    default:
      throw new Error(`the stand-in has no command '${positionals.join(" ")}'`);
  }
}
