import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const sha256 = (content) => createHash("sha256").update(content).digest("hex");

export async function scratchDir() {
  const dir = await mkdtemp(join(tmpdir(), "kubekeel-test-"));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  return dir;
}

/** An HTTP server on loopback for one test. A route is a body or a handler; any other path is a 404. */
export async function serve(routes) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const route = routes[request.url];
    if (typeof route === "function") route(request, response);
    else response.writeHead(route === undefined ? 404 : 200, { "content-length": route?.length ?? 0 }).end(route);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  const host = `127.0.0.1:${server.address().port}`;
  return { server, host, url: `http://${host}`, requests, paths: () => requests.map((each) => each.url), stop };
}

export const status = (code, headers?) => (_, response) => response.writeHead(code, headers).end();

/** Answers with each handler or body in turn, and with the last from then on. */
export const inTurn =
  (...answers) =>
  (request, response) => {
    const answer = answers.length > 1 ? answers.shift() : answers[0];
    return typeof answer === "function" ? answer(request, response) : response.end(answer);
  };

export const problemOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("it did not fail")),
    (error) => error.problems?.[0] ?? Promise.reject(error),
  );
