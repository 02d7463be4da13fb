import pLimit from "p-limit";
import type { Image } from "../../artifacts/catalogue.ts";
import { unlessMissing } from "../../artifacts/missing.ts";
import type { Store } from "../../artifacts/store.ts";
import type { ActionContext } from "../../engine/action.ts";
import { deliverImage } from "../../engine/host-actions.ts";
import type { ImageDelivery } from "../../host/images.ts";
import { type NetworkInput, networkImages } from "../network/packaged.ts";

const nodesAtOnce = 10;

/** Which images a network plugin has is known only once its release has been downloaded. */
export interface NetworkImages {
  readonly input: NetworkInput;
  readonly nodes: readonly { readonly host: string; readonly delivery: Omit<ImageDelivery, "image"> }[];
}

/** What the mirror has of them. The kubelets pull the rest, which with a bundle there must be none of. */
export async function mirroredNetworkImages(
  { input, nodes }: NetworkImages,
  store: Store,
): Promise<readonly { readonly host: string; readonly delivery: ImageDelivery }[]> {
  if (store.origin === "upstream") return [];
  const isToBeHad = async (image: Image): Promise<boolean> =>
    store.origin === "bundle" || (await unlessMissing(store.fetch(image))) !== undefined;
  const images = await networkImages(input, store);
  const wanted = nodes.flatMap(({ host, delivery }) =>
    images.map((image) => ({ host, delivery: { ...delivery, image } })),
  );
  const verdicts = await Promise.all(wanted.map(({ delivery }) => isToBeHad(delivery)));
  return wanted.filter((_, index) => verdicts[index]);
}

export async function deliverNetworkImages(request: NetworkImages, context: ActionContext): Promise<void> {
  const wanted = await mirroredNetworkImages(request, context.store);
  const toNode = async (host: string): Promise<void> => {
    const own = { ...context, connection: context.connectionTo(host) };
    for (const { delivery } of wanted.filter((one) => one.host === host))
      await deliverImage({ ...delivery, mayBeThere: true }, own);
  };
  const limit = pLimit(nodesAtOnce);
  await Promise.all([...new Set(wanted.map(({ host }) => host))].map((host) => limit(toNode, host)));
}
