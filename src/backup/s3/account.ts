import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../artifacts/proxy.ts";
import { KubekeelError } from "../../errors.ts";
import { parseS3Endpoint, type S3Settings } from "../../spec/backup.ts";
import { defaultRegion } from "./address.ts";

export interface Account {
  readonly endpoint?: string;
  readonly region: string;
  readonly accessKey: string;
  readonly secretKey: string;
  readonly sessionToken?: string;
}

type Profile = Readonly<Record<string, string | undefined>>;

/** From the inventory, else the variables, else the files of Amazon's own tools. No metadata service is ever asked. */
export async function findAccount(settings: S3Settings, env: Environment): Promise<Account> {
  const variable = (name: string): string | undefined => env[`AWS_${name}`]?.trim() || undefined;
  const fileOf = (name: string): string | undefined => env.HOME && join(env.HOME, ".aws", name);
  const name = variable("PROFILE") ?? "default";
  const profile = {
    ...(await readProfile(variable("CONFIG_FILE") ?? fileOf("config"), name)),
    ...(await readProfile(variable("SHARED_CREDENTIALS_FILE") ?? fileOf("credentials"), name)),
  };

  const sources = [
    [settings.accessKey, settings.secretKey],
    [variable("ACCESS_KEY_ID"), variable("SECRET_ACCESS_KEY"), variable("SESSION_TOKEN")],
    [profile.aws_access_key_id, profile.aws_secret_access_key, profile.aws_session_token],
  ];
  const [accessKey, secretKey, sessionToken] = sources.find(([id, secret]) => id || secret) ?? [];
  if (!accessKey || !secretKey || /[^!-~]/.test(accessKey + (sessionToken ?? ""))) {
    throw new KubekeelError({
      code: "s3-credentials",
      cause:
        accessKey || secretKey ? "the credentials for S3 are incomplete or garbled" : "there are no credentials for S3",
      fix: "set kubekeel_backup_s3_access_key and _secret_key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    });
  }

  const server = settings.endpoint ?? variable("ENDPOINT_URL_S3") ?? variable("ENDPOINT_URL") ?? profile.endpoint_url;
  const endpoint = server && parseS3Endpoint(server);
  if (server && !endpoint) throw malformed("endpoint", "http[s]://HOST[:PORT]");
  const region = settings.region ?? variable("REGION") ?? variable("DEFAULT_REGION") ?? profile.region ?? defaultRegion;
  if (!/^[\w-]+$/.test(region)) throw malformed("region", "a name such as eu-west-1");
  return { endpoint, region, accessKey, secretKey, sessionToken };
}

function malformed(what: string, form: string): KubekeelError {
  const cause = `the ${what} of S3 in the AWS_ variables or in ~/.aws is malformed`;
  return new KubekeelError({ code: "usage", cause, fix: `write it as ${form}` });
}

async function readProfile(file: string | undefined, name: string): Promise<Profile> {
  const text = file ? await readFile(file, "utf8").catch(() => "") : "";
  const profile: Record<string, string> = {};
  let section: string | undefined;
  for (const line of text.split("\n").map((one) => one.trim())) {
    section = /^\[\s*(?:profile\s+)?(.*?)\s*\]/.exec(line)?.[1] ?? section;
    const [, key, value] = /^(\w+)\s*=\s*(\S+)/.exec(line) ?? [];
    if (section === name && key && value) profile[key.toLowerCase()] = value;
  }
  return profile;
}
