import { expect, test } from "vitest";
import { credentialsIn } from "../../../src/spec/credentials.ts";
import { withVariables } from "./support.ts";

test.each([
  { http_proxy: "op:s3cr3t-pw@proxy.test:3128" },
  { github_url: "https://s3cr3t-pw@mirror.test" },
  { kube_webhook_token_auth: true, kube_webhook_token_auth_url: "https://auth.test/?token=s3cr3t-pw&v=1" },
  { ansible_ssh_common_args: "-o ProxyCommand='sshpass -p s3cr3t-pw ssh -W %h:%p jump.test'" },
  { etcd_extra_vars: { ETCD_ROOT_PASSWORD: "s3cr3t-pw" } },
  { kubelet_custom_flags: ["--bootstrap-token=s3cr3t-pw"] },
  { kube_kubeadm_apiserver_extra_args: { "oidc-client-secret": "s3cr3t-pw" } },
])("a credential inside a setting is withheld, and to be masked: %j", async (variables) => {
  const source = await withVariables(variables);
  expect(JSON.stringify(source.describe())).not.toContain("s3cr3t");
  expect(source.secrets()).toEqual(["s3cr3t-pw"]);
});

test("a password that gets its URL refused is not quoted", async () => {
  const { warnings } = (await withVariables({ https_proxy: "http://op:s3cr3t/pw@proxy.test" })).describe();
  expect(warnings).toMatchObject([{ code: "setting-invalid", cause: "https_proxy is not a proxy's URL" }]);
});

test("nor is one in a template that fails", async () => {
  const { warnings } = (await withVariables({ https_proxy: "{{ 'http://op:s3cr3t@' + proxy_host }}" })).describe();
  expect(warnings).toMatchObject([{ code: "template-undefined", cause: expect.stringContaining("op:***@") }]);
});

test.each([
  "/etc/kubernetes/tokens",
  "--use-token=true",
  "-o PasswordAuthentication=no -J op@one.test:22,op@two.test",
  "https://mirror.test:8443/@scope/file",
  { "token-auth-file": "/etc/tokens.csv", resources: ["secrets"], ETCD_AUTH_TOKEN: "simple" },
])("%j holds none", (value) => {
  expect(credentialsIn(value)).toEqual([]);
});
