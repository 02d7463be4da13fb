const lines = (count: number, line: (index: number) => string): string =>
  Array.from({ length: count }, (_, index) => line(index)).join("\n");

const withVariables = (text: string): Record<string, string> => ({ hosts: "a", "group_vars/all.yml": text });
const withTemplate = (template: string): Record<string, string> => withVariables(`v0: ${JSON.stringify(template)}`);

/** Inventories that must be refused when `hosts` is read and `v0` is rendered: a name, the code, and the files. */
export const oversizedInventories: readonly (readonly [string, string, () => Record<string, string>])[] = [
  [
    "cycle of 10,000 groups",
    "inventory-invalid",
    () => ({ hosts: lines(10_000, (i) => `[g${i}:children]\ng${(i + 1) % 10_000}`) }),
  ],
  [
    "chain of 10,000 groups",
    "inventory-too-large",
    () => ({ hosts: `${lines(10_000, (i) => `[g${i}:children]\ng${i + 1}`)}\n[g10000]\na` }),
  ],
  ["huge range", "inventory-too-large", () => ({ hosts: "n[0:99999999999999999999]" })],
  ["product of ranges", "inventory-too-large", () => ({ hosts: "n[0:999][0:999][0:999]" })],
  ["many ranges", "inventory-too-large", () => ({ hosts: lines(1000, (i) => `r${i}n[1:9000]`) })],
  ["huge file", "inventory-too-large", () => ({ hosts: "a\n".repeat(17_000_000) })],
  [
    "alias bomb",
    "inventory-too-large",
    () => withVariables(`v30: &a0 x\n${lines(30, (i) => `v${29 - i}: &a${i + 1} [${`*a${i}, `.repeat(9)}]`)}`),
  ],
  [
    "merge bomb",
    "inventory-too-large",
    () => withVariables(`v0: &a0 {k: 1}\n${lines(5000, (i) => `v${i + 1}: &a${i + 1} {<<: *a${i}, k${i}: 1}`)}`),
  ],
  [
    "wide merges",
    "inventory-too-large",
    () => withVariables(`v0: &a {${lines(1000, (i) => ` k${i}: 1,`)}}\n${lines(5000, (i) => `m${i}: {<<: *a}`)}`),
  ],
  ["deep brackets", "inventory-too-large", () => withVariables(`v0: ${"[".repeat(1_000_000)}`)],
  ["deep INI value", "inventory-too-large", () => ({ hosts: `a v0=${"[".repeat(1_000_000)}` })],
  ["cycle of variables", "template-cycle", () => withVariables(lines(20, (i) => `v${i}: "{{ v${(i + 1) % 20} }}"`))],
  ["chain of variables", "inventory-too-large", () => withVariables(lines(1000, (i) => `v${i}: "{{ v${i + 1} }}"`))],
  [
    "doubling text",
    "inventory-too-large",
    () => withVariables(`${lines(50, (i) => `v${i}: "{{ v${i + 1} }}{{ v${i + 1} }}"`)}\nv50: x`),
  ],
  [
    "doubling list",
    "inventory-too-large",
    () => withVariables(`${lines(50, (i) => `v${i}: "{{ [v${i + 1}, v${i + 1}] }}"`)}\nv50: x`),
  ],
  [
    "endless loops",
    "inventory-too-large",
    () => withTemplate("{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}"),
  ],
  ["huge repetition", "inventory-too-large", () => withTemplate("{{ 'x' * 10 ** 12 }}")],
  ["huge power", "inventory-too-large", () => withTemplate("{{ 9 ** (9 ** 9) }}")],
  ["deep expression", "inventory-too-large", () => withTemplate(`{{ ${"(".repeat(5000)}1${")".repeat(5000)} }}`)],
  ["endless macro", "template-failed", () => withTemplate("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}")],
  ["backtracking", "inventory-too-large", () => withTemplate("{{ ('a' * 60 ~ '!') is match('(a+)+$') }}")],
];
