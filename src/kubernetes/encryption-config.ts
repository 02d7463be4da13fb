import { createHash } from "node:crypto";
import { KubekeelError } from "../errors.ts";
import { fromYaml, toYaml } from "./documents.ts";

// An API server writes with the first key of a rule's first provider, and reads with whichever key the stored value
// names. So a key keeps its name and its provider for as long as any data may have been written with it.

interface Key {
  readonly name: string;
  readonly secret: string;
}

/** It has one field, named after its kind. */
type Provider = Readonly<Record<string, { readonly keys?: readonly Key[] } | null>>;

interface Rule {
  readonly resources: readonly string[];
  readonly providers: readonly Provider[];
}

interface Configuration {
  readonly resources: readonly Rule[];
}

interface PlacedKey extends Key {
  readonly kind: string;
}

function isProvider(provider: Provider | null): boolean {
  const lists = Object.values(provider ?? {}).map((settings) => settings?.keys ?? []);
  const isKey = (key: Key | null): boolean => typeof key?.secret === "string";
  return lists.length > 0 && lists.every((keys) => Array.isArray(keys) && keys.every(isKey));
}

function parse(text: string): Configuration {
  const [configuration] = fromYaml<Partial<Configuration>>(text);
  const isRule = (rule: Partial<Rule> | null): boolean =>
    Array.isArray(rule?.resources) && Array.isArray(rule.providers) && rule.providers.every(isProvider);
  const rules = configuration?.resources;
  if (Array.isArray(rules) && rules.length > 0 && rules.every(isRule)) return { ...configuration, resources: rules };
  throw new KubekeelError({
    code: "secret-conflict",
    cause: "a copy of secrets_encryption.yaml is no EncryptionConfiguration",
    fix: "put a sound copy in its place, from another control-plane host or a backup",
  });
}

/** The same text if no rule changes, so that the operator's own layout and comments restart nothing. */
function withRules(text: string, change: (rule: Rule) => readonly Provider[]): string {
  const configuration = parse(text);
  const resources = configuration.resources.map((rule) => ({ ...rule, providers: change(rule) }));
  const isSame = JSON.stringify(resources) === JSON.stringify(configuration.resources);
  return isSame ? text : toYaml({ ...configuration, resources });
}

function keysOf(providers: readonly Provider[]): readonly PlacedKey[] {
  return providers
    .flatMap((provider) => Object.entries(provider))
    .flatMap(([kind, settings]) => settings?.keys?.map(({ name, secret }) => ({ kind, name, secret })) ?? []);
}

function allKeys(text: string): readonly PlacedKey[] {
  return parse(text).resources.flatMap(({ providers }) => keysOf(providers));
}

/** Tells keys apart, and gives none away. */
export function keyDigest(secret: string): string {
  return createHash("sha256").update(secret).digest("hex").slice(0, 12);
}

/** The configuration with the others' keys appended, so that it reads what they wrote, and writes as before. */
export function withKeysFrom(config: string, others: readonly string[]): string {
  const offered = others.flatMap(allKeys);
  return withRules(config, (rule) => {
    const all = [...rule.providers];
    for (const { kind, name, secret } of encrypts(rule) ? offered : []) {
      const isThere = keysOf(all).some((key) => key.kind === kind && key.name === name && key.secret === secret);
      // A provider of its own for each, since two keys may share a name.
      if (!isThere) all.push({ [kind]: { keys: [{ name, secret }] } });
    }
    return all;
  });
}

const localKinds = ["secretbox", "aescbc", "aesgcm"];

/** The key that new data is written with. Undefined if a provider of another kind does that, such as a KMS. */
export function writingKey(config: string): string | undefined {
  const firsts = parse(config)
    .resources.filter(encrypts)
    .map(({ providers }) => keysOf(providers.slice(0, 1))[0]);
  return firsts.every((key) => key && localKinds.includes(key.kind)) ? firsts[0]?.secret : undefined;
}

/** A rule with no other provider than `identity` exempts its resources from a later wildcard. */
function encrypts({ providers }: Rule): boolean {
  return providers.some((provider) => !("identity" in provider));
}

/** As the API server takes them: `secrets`, `widgets.example.com`, `*.apps`, `*.*`. */
export function encryptedResources(config: string): readonly string[] {
  return parse(config)
    .resources.filter(encrypts)
    .flatMap(({ resources }) => resources);
}

/** In the words of a node's layout. */
export function describeEncryption(config: string): string {
  const [rule] = parse(config).resources.filter(encrypts);
  const provider = Object.keys(rule?.providers.find((one) => !("identity" in one)) ?? {})[0];
  return provider ? `${provider} for ${encryptedResources(config).toSorted().join(", ")}` : "none";
}

/** The configuration with this key in that place. The result is the same from whichever earlier place it is given. */
export function withKey(config: string, secret: string, place: "second" | "first" | "only"): string {
  const next = { name: `key-${keyDigest(secret)}`, secret };
  return withRules(config, ({ providers }) => {
    const [head, ...rest] = providers;
    const [first, ...more] = keysOf(head ? [head] : []);
    if (!first) return providers;
    const others = [first, ...more].filter((key) => key.name !== next.name).map(({ kind: _, ...key }) => key);
    if (place === "only")
      return [{ [first.kind]: { keys: [next] } }, ...rest.filter((one) => keysOf([one]).length === 0)];
    return [{ [first.kind]: { keys: others.toSpliced(place === "first" ? 0 : 1, 0, next) } }, ...rest];
  });
}

/** Every key that the text holds. It need not parse: a damaged copy may hold the only key of some data. */
export function secretsIn(text: string): readonly string[] {
  return [...text.matchAll(/secret"?: *["']?([\w+/=]+)/g)].map(([, key = ""]) => key);
}
