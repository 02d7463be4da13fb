import { vi } from "vitest";
import { memo } from "./memo.ts";
import { stage } from "./stage.ts";

// Import this first. It puts the model where the product would reach a host, the network or the clock.

vi.mock("../../../src/ssh/connect.ts", () => ({
  openConnector: () => ({
    reserve: (_, forks) => forks,
    connect: async (target) => stage.world.connect(target),
    close: async () => undefined,
  }),
}));

vi.mock("../../../src/engine/lock.ts", async (original) => ({
  ...(await original()),
  lockHost: async () => ({ release: () => undefined }),
}));

vi.mock("../../../src/host/facts.ts", async (original) => ({
  ...(await original()),
  gatherFacts: async ({ machine }) => machine.facts(),
}));

vi.mock("../../../src/host/state.ts", async (original) => ({
  ...(await original()),
  examineHost: async ({ host, machine }, facts, questions) => ({ ...machine.answer(facts, questions), name: host }),
}));

vi.mock("../../../src/host/files.ts", async (original) => ({
  ...(await original()),
  writeFiles: async ({ machine }, files, remove = []) => stage.run.writeFiles(machine, files, remove),
}));

vi.mock("../../../src/etcd/log-position.ts", () => ({
  async readLogPosition({ machine }, { dataDir }) {
    const { clusterId, index } = machine.etcdData.get(`${dataDir}/member/wal`);
    return { clusterId, index, term: 2 };
  },
}));

vi.mock("../../../src/host/reach.ts", () => ({
  unreachableFrom: async ({ machine }, destinations) =>
    destinations.filter(({ address }) => !stage.world.dial(machine, address)),
  neighbourAt: async ({ machine }, address) => stage.world.dial(machine, address)?.name,
}));

vi.mock("../../../src/artifacts/k3s-channel.ts", () => ({
  lookUpChannel: async (channel) => stage.world.notes.get(`k3s channel ${channel}`) ?? "1.33.4+k3s1",
}));

vi.mock("../../../src/host/tls-channel.ts", () => ({
  TlsChannel: class {
    constructor(connection, endpoint) {
      Object.assign(this, { connection, endpoint });
    }
    async request(headers, body) {
      return this.connection.request(this.endpoint, headers, body);
    }
    close() {}
  },
}));

vi.mock("../../../src/etcd/client.ts", async (original) => ({
  ...(await original()),
  async callEtcd(channels, endpoint, method, request) {
    // The address is the channel's, which may have been opened for an earlier endpoint.
    const { connection, endpoint: dialled } = channels.to(endpoint);
    return connection.callEtcd({ ...endpoint, ...dialled }, method, request);
  },
}));

vi.mock("node:timers/promises", async (original) => ({
  ...(await original()),
  async setTimeout(ms, value, { signal } = {}) {
    await stage.clock.sleep(ms);
    signal?.throwIfAborted();
    return value;
  },
}));

performance.now = () => stage.world?.now ?? 0;

// No key is made twice in one world, and all worlds get the same keys, so what was signed once need not be again.
vi.mock("../../../src/pki/keyring.ts", async (original) => {
  const real = await original();
  // The real keyring imports this anew for each certificate, which takes real time here and can miss a mock.
  const { issueAuthority, issueCertificate } = await import("../../../src/pki/issue.ts");
  const nthKey = memo((recipe, count) => stage.makeKey?.(recipe.id, count) ?? new real.Keyring().text(recipe));
  const makers = {
    key(recipe) {
      const { keysMade } = stage.world;
      return nthKey(recipe, keysMade.set(recipe.id, (keysMade.get(recipe.id) ?? 0) + 1).get(recipe.id));
    },
    authority: async ({ key, commonName, days }, ring) => issueAuthority(await ring.text(key), commonName, days),
    certificate: async ({ key, profile, signer }, ring) =>
      issueCertificate(await ring.text(key), profile, await ring.pair(signer)),
  };
  class Keyring extends real.Keyring {
    #made = new Map();

    clear() {
      super.clear();
      this.#made.clear();
    }

    async text(material) {
      const make = makers[material.make];
      if (!make) return super.text(material);
      const id = `${material.make} ${material.id ?? material.commonName}`;
      if (!this.#made.has(id)) this.#made.set(id, make(material, this));
      const { clock } = stage;
      clock.realWork++;
      return Promise.resolve(this.#made.get(id)).finally(() => clock.realWork--);
    }
  }
  return { ...real, Keyring };
});

vi.mock("../../../src/kubernetes/documents.ts", async (original) => {
  const real = await original();
  return { ...real, fromYaml: memo(real.fromYaml) };
});
