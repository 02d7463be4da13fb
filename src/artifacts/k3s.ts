import type { Architecture, Download } from "./catalogue.ts";

export const k3sRepository = "https://github.com/k3s-io/k3s";

/** `version` is a release such as `1.34.3+k3s1`. */
export function k3sBinary(version: string, architecture: Architecture): Download {
  return releaseFile(`k3s ${version}`, version, architecture, architecture === "amd64" ? "k3s" : `k3s-${architecture}`);
}

export function k3sImages(version: string, architecture: Architecture): Download {
  return releaseFile(`k3s ${version} images`, version, architecture, k3sImagesName(architecture));
}

export function k3sImagesName(architecture: Architecture): string {
  return `k3s-airgap-images-${architecture}.tar.zst`;
}

function releaseFile(name: string, version: string, architecture: Architecture, file: string): Download {
  const folder = `${k3sRepository}/releases/download/v${version}`;
  return { name, url: `${folder}/${file}`, checksumUrl: `${folder}/sha256sum-${architecture}.txt` };
}
