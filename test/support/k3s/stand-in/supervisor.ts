// The HTTPS port: k3s's own paths, and the API server for all others.

import { once } from "node:events";
import { STATUS_CODES } from "node:http";
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { request as forward } from "node:https";
import { pipeline } from "node:stream";
import { json } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import type { Critical } from "./agreement.ts";
import { loadShared } from "./bootstrap.ts";
import type { Certificates } from "./certificates.ts";
import type { Etcd, Member } from "./etcd-client.ts";
import type { Api, ApiObject, Credentials } from "./https.ts";
import type { Machine } from "./machine.ts";
import type { EmbeddedMember } from "./member.ts";
import { acceptsPassword } from "./node-passwords.ts";
import { log, messageOf, release } from "./process.ts";
import { encryptionStatus, replaceAuthorities, rotateKeys, rotateToken } from "./rotations.ts";

export interface Server {
  readonly machine: Machine;
  readonly certificates: Certificates;
  readonly critical: Critical;
  readonly passwords: Readonly<Record<"server" | "node", string>>;
  readonly port: number;
  readonly member?: EmbeddedMember;
  readonly store: Etcd;
  /** The password that the shared files are stored under. */
  storeKey: string;
  restartApi?: () => Promise<void>;
  /** Set once the API server is ready. */
  api?: Api;
}

interface Route {
  readonly user?: "server" | "node";
  answer(server: Server, request: Http2ServerRequest): string | Promise<string>;
}

function refuse(code: number, message: string): never {
  throw Object.assign(new Error(message), { refusal: code });
}

const readyApi = ({ api }: Server): Api => api ?? refuse(503, "runtime core not ready");

function putting(work: (server: Server, body: ApiObject, url: string) => Promise<void>): Route {
  return {
    user: "server",
    async answer(server, request) {
      if (request.method !== "PUT") refuse(405, "method not allowed");
      await work(server, await json(request), request.url);
      return "";
    },
  };
}

const routes: Readonly<Record<string, Route>> = {
  "/ping": { answer: () => "pong" },
  "/cacerts": { answer: ({ certificates }) => certificates.read("server-ca.crt") },
  "/db/info": { user: "server", answer: async ({ member }) => describeMembers((await member?.client.members()) ?? []) },
  "/v1-k3s/server-bootstrap": {
    user: "server",
    answer: async ({ member, certificates, passwords }) => {
      if (!member) refuse(400, "etcd disabled");
      const stored = await loadShared(member.client, passwords.server).catch(() => undefined);
      return JSON.stringify(stored ?? (await certificates.shared()));
    },
  },
  "/v1-k3s/token": putting((server, { newToken }) => rotateToken(server, newToken)),
  "/v1-k3s/cert/cacerts": putting((server, files, url) =>
    replaceAuthorities(server, files, url.endsWith("force=true")),
  ),
  "/v1-k3s/encrypt/config": putting(rotateKeys),
  "/v1-k3s/encrypt/status": {
    user: "server",
    answer: async (server) => JSON.stringify(await encryptionStatus(server)),
  },
  "/v1-k3s/readyz": { user: "node", answer: (server) => readyApi(server) && "ok" },
  "/v1-k3s/config": { user: "node", answer: ({ critical }) => JSON.stringify(critical) },
  "/v1-k3s/server-ca.crt": { user: "node", answer: ({ certificates }) => certificates.read("server-ca.crt") },
  "/v1-k3s/client-ca.crt": { user: "node", answer: ({ certificates }) => certificates.read("client-ca.crt") },
  "/v1-k3s/client-kubelet.crt": { user: "node", answer: kubeletCertificate },
  "/v1-k3s/apiservers": {
    user: "node",
    async answer(server) {
      const slice = await readyApi(server)(
        "GET",
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes",
      );
      return JSON.stringify(
        (slice.endpoints ?? []).map(({ addresses }: ApiObject) => `${addresses[0]}:${server.port}`),
      );
    },
  },
};

/** As Go writes it: IDs are bare 64-bit numbers, and empty fields are left out. */
function describeMembers(members: readonly Member[]): string {
  const text = JSON.stringify({ members }, (_, value) => (value === false || value.length === 0 ? undefined : value));
  return text.replace(/"ID":"(\d+)"/g, '"ID":$1');
}

async function kubeletCertificate(server: Server, { headers }: Http2ServerRequest): Promise<string> {
  const name = String(headers["k3s-node-name"] ?? refuse(400, "node name not set"));
  const password = String(headers["k3s-node-password"] ?? refuse(400, "node password not set"));
  if (!(await acceptsPassword(readyApi(server), name, password))) {
    // A server vouches for its own node, and only complains.
    if (name !== server.machine.name) refuse(403, `unable to verify password for node ${name}: hash does not match`);
    log("warning", "Deferred node password secret validation failed: hash does not match");
  }
  const { cert, key } = await server.certificates.issue({
    signer: "client-ca",
    commonName: `system:node:${name}`,
    organization: "system:nodes",
    usages: ["client"],
  });
  return cert + key;
}

function authorize({ passwords }: Server, request: Http2ServerRequest, wanted: Route["user"]): void {
  if (!wanted || (request.url === "/db/info" && /^(::ffff:)?127\./.test(request.socket.remoteAddress ?? ""))) return;
  const basic = Buffer.from(request.headers.authorization?.replace("Basic ", "") ?? "", "base64").toString();
  const user = Object.entries(passwords).find((pair) => pair.join(":") === basic)?.[0];
  if (!user && !(request.socket as TLSSocket).authorized) refuse(401, "not authorized");
  if (user !== wanted) refuse(403, "forbidden");
}

function sendStatus(response: Http2ServerResponse, code: number, message: string): void {
  const reason = STATUS_CODES[code]?.replaceAll(" ", "");
  const status = { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", message, reason, code };
  response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(status));
}

const endToEnd = (headers: object) =>
  Object.fromEntries(
    Object.entries(headers).filter(
      ([name]) => !/^(:|x-remote-|(host|connection|keep-alive|transfer-encoding)$)/.test(name),
    ),
  );

/** TLS ends here, so the holder of a client certificate is named in headers, as a front proxy does. */
function proxy(
  port: number,
  credentials: Credentials,
  request: Http2ServerRequest,
  response: Http2ServerResponse,
): void {
  const socket = request.socket as TLSSocket;
  const { CN, O = [] } = socket.authorized ? socket.getPeerCertificate().subject : { CN: undefined };
  const headers = { ...endToEnd(request.headers), ...(CN && { "x-remote-user": CN, "x-remote-group": O }) };
  const sent = forward({ ...credentials, host: "127.0.0.1", port, method: request.method, path: request.url, headers });
  sent.on("response", (answer) => {
    response.writeHead(answer.statusCode ?? 500, endToEnd(answer.headers));
    pipeline(answer, response, () => {});
  });
  sent.on("error", () =>
    response.headersSent ? response.destroy() : sendStatus(response, 503, "apiserver not ready"),
  );
  request.pipe(sent);
}

export async function listen(server: Server): Promise<void> {
  const { certificates, machine, port } = server;
  const asProxy = certificates.credentials("client-auth-proxy", "server-ca");

  async function handle(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const path = request.url.replace(/\?.*/, "");
    const route = path === "/db/info" && !server.member ? undefined : routes[path];
    if (route) {
      authorize(server, request, route.user);
      response.end(await route.answer(server, request));
    } else if (path === "/version" && (request.socket as TLSSocket).authorized) {
      const version = { ...(await readyApi(server)("GET", path)), gitVersion: release };
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(version));
    } else {
      proxy(port + 1, asProxy, request, response);
    }
  }

  const tls = certificates.credentials("serving-kube-apiserver", "client-ca");
  const listener = createSecureServer(
    { ...tls, allowHTTP1: true, requestCert: true, rejectUnauthorized: false },
    (request, response) =>
      handle(request, response).catch((error) => sendStatus(response, error.refusal ?? 500, messageOf(error))),
  );
  await once(listener.listen(port, machine.settings.text("bind-address") || undefined), "listening");
}
