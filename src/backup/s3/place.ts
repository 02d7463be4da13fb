import { HttpFailure, type Patience } from "../../artifacts/line.ts";
import { KubekeelError, type Problem } from "../../errors.ts";
import type { S3Location } from "../../spec/backup.ts";
import { abandonedAfterMs, parseBackupName } from "../names.ts";
import type { Place, PlaceSettings } from "../place.ts";
import { findAccount } from "./account.ts";
import { Bucket, type Call, S3Refusal } from "./bucket.ts";
import { upload } from "./upload.ts";
import { elementsOf, textOf } from "./xml.ts";

const usualPatience: Patience = { silenceMs: 60_000, pausesMs: [250, 1000, 3000, 8000] };

export async function s3Place({ bucket: bucketName, prefix }: S3Location, settings: PlaceSettings): Promise<Place> {
  const { s3 = {}, env = {}, signal, patience = usualPatience } = settings;
  const account = await findAccount(s3, env);
  const bucket = new Bucket(bucketName, account, { env, signal, patience });
  const label = `s3://${bucketName}/${prefix}`.slice(0, -1);
  const failing =
    (verb: string, name?: string) =>
    (error: unknown): never => {
      if (!(error instanceof HttpFailure)) throw error;
      const cause = `it cannot be ${verb} at ${new URL(bucket.url).origin}: ${error.message}`;
      throw new KubekeelError({
        ...advise(error, account.region),
        at: { file: name ? `${label}/${name}` : label },
        cause,
      });
    };
  const nameIn = (entry: string): string => textOf(entry, "Key")?.slice(prefix.length) ?? "";

  return {
    label,
    isRemote: true,

    async list() {
      const call = { query: { "list-type": "2", prefix, delimiter: "/" }, expects: "ListBucketResult" };
      const markers = { "continuation-token": "NextContinuationToken" };
      const entries = await listAll(bucket, call, "Contents", markers).catch(failing("listed"));
      return entries
        .map((entry) => ({ name: nameIn(entry), size: Number(textOf(entry, "Size")) }))
        .filter(({ name }) => /^[^/]+$/.test(name));
    },

    async *read(name) {
      try {
        yield* bucket.download(prefix + name);
      } catch (error) {
        failing("read", name)(error);
      }
    },

    write: (name, chunks) => upload(bucket, prefix + name, chunks).catch(failing("written", name)),

    async remove(name) {
      await bucket.call({ method: "DELETE", key: prefix + name }).catch(failing("removed", name));
    },

    async sweep(isOwn) {
      const call = { query: { uploads: "", prefix }, expects: "ListMultipartUploadsResult" };
      const markers = { "key-marker": "NextKeyMarker", "upload-id-marker": "NextUploadIdMarker" };
      try {
        for (const entry of await listAll(bucket, call, "Upload", markers)) {
          const name = nameIn(entry);
          // Not every server tells when an upload began, and the name does.
          const ageMs = Date.now() - Date.parse(parseBackupName(name)?.created ?? "");
          if (!isOwn(name) || !(ageMs > abandonedAfterMs)) continue;
          await bucket.call({ method: "DELETE", key: prefix + name, query: { uploadId: textOf(entry, "UploadId") } });
        }
      } catch (error) {
        // Many policies do not allow it, and leave this to the bucket's lifecycle rule.
        if (!(error instanceof HttpFailure)) throw error;
      }
    },
  };
}

/** `markers` names each parameter that asks for the next page, with the element that holds its value. */
async function listAll(
  bucket: Bucket,
  { query, expects }: Pick<Call, "query" | "expects">,
  element: string,
  markers: Readonly<Record<string, string>>,
): Promise<readonly string[]> {
  const entries: string[] = [];
  const asked = new Set<string>();
  for (let next = {}; !asked.has(JSON.stringify(next)); ) {
    asked.add(JSON.stringify(next));
    const { xml } = await bucket.call({ method: "GET", query: { ...query, ...next }, expects });
    entries.push(...elementsOf(xml, element));
    if (textOf(xml, "IsTruncated") !== "true") return entries;
    next = Object.fromEntries(Object.entries(markers).map(([name, holder]) => [name, textOf(xml, holder)]));
  }
  throw new HttpFailure("the listing has more pages, and names no next one", { mayPass: false });
}

function advise(failure: HttpFailure, region: string): Pick<Problem, "code" | "fix"> {
  const mend = (fix: string): Pick<Problem, "code" | "fix"> => ({ code: "s3-failed", fix });
  if (!(failure instanceof S3Refusal)) return mend("check kubekeel_backup_s3_endpoint, and the way to that server");
  if (failure.region && failure.region !== region) return mend(`set kubekeel_backup_s3_region to ${failure.region}`);
  if (failure.code === "RequestTimeTooSkewed") return { code: "clock-skew", fix: "set this machine's clock" };
  if (failure.code === "NoSuchBucket") return mend("create the bucket, or correct its name");
  if (failure.code === "NoSuchKey") return mend("see `kubekeel backup list` for what is there");
  if (/Quota|StorageFull/.test(failure.code)) return { code: "disk-full", fix: "free some space in the bucket" };
  if (failure.status === 401 || failure.status === 403 || /Token/.test(failure.code)) {
    return { code: "s3-credentials", fix: "check the access key, its secret, and what its policy allows" };
  }
  return mend("mend what the server reports, then run the command again");
}
