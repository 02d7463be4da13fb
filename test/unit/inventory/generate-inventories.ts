export const iniValues =
  String.raw`plain 1 -3 +4 1.30 1. .5 1e3 1_000 010 00 0x1F 0o17 0b11 1.2.3 10.0.0.1 True true None null
  80,443 1, (1,2) () [] [1,'a',None] {'a':1,'b':[2]} {1} {a:1} 'x' "y" 'a''b' r'\d' '\n\x41' u'z' b'b' 2j ... a=b é 1-2 --1 [1,,2]
  {{x}} 1if 0_1 09.5 1e 'a"b' Truex set() [True,False,] (1) 1:2 -.5e-2`.split(/\s+/);

export const yamlValues =
  String.raw`plain ¦ two words ¦ 1 ¦ -0 ¦ 1.30 ¦ 1e3 ¦ 1.0e+3 ¦ .5 ¦ -.5 ¦ 0644 ¦ 089 ¦ 0x1F ¦ 0o17 ¦ 0b11 ¦ 1_000 ¦ 22:22 ¦ 2222:61
  1:30.5 ¦ yes ¦ No ¦ y ¦ oFF ¦ ~ ¦ null ¦ '1' ¦ "a\tb\u00e9" ¦ 'it''s' ¦ a#b ¦ a #b ¦ 2024-05-01 ¦ 2024-5-1 ¦ 2024-05-01 10:00:00 ¦ http://a:1/b
  2024-05-01T1:02:03.5Z ¦ 2024-05-01 10:00:00 -5 ¦ [] ¦ {} ¦ [a, 1, [no]] ¦ {a: 1, b: {c: ~}} ¦ {a: 2, d: [x]} ¦ {b: {e: 1}} ¦ [a: 1, b] ¦ {a, b: }
  !!str 1 ¦ !!int "7" ¦ !!float 1 ¦ !unsafe "{{ x }}" ¦ !unsafe [a, 1] ¦ "{{ x }}" ¦ -a ¦ ?a ¦ a:b ¦ é`.split(
    / ¦ |\n\s*/,
  );

const groupNames = ["etcd", "masters", "kube-node", "Zone_b", "zone_a", "k8s", "r1", "r10", "r2"];
const hostPatterns = [
  "a",
  "b",
  "c.example.com",
  "d:2222",
  "n[1:3]",
  "n[02:04]",
  "n2",
  "x[a:e:2]",
  "10.0.0.[8:9]:22",
  "fd00::1",
  "[fd00::2]:23",
  "w[:1]-[A:B]",
];
const hostNames = ["a", "b", "c.example.com", "d", "n1", "n2", "n03", "xc", "10.0.0.8"];
const variableNames = ["v1", "v2", "v3", "v4"];
const limits = [
  "etcd",
  "all:!k8s",
  "n*",
  "r1*,&masters",
  "~[ab]$",
  "zone_a:etcd:!a",
  "ungrouped,d",
  "!n?",
  "*.example.com,x[!a]",
  "ungrouped[1:]",
];

/** Children come later in the list than their parents, so that there is no cycle. */
function childrenOf(group, random) {
  return groupNames.slice(groupNames.indexOf(group) + 1).filter(() => random.chance(20));
}

function shuffled(items, random) {
  return items
    .map((item) => ({ item, rank: random.below(1000) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}

function generateIni(random) {
  const { pick, some, chance } = random;
  const quoted = (value) => (/["'\\]/.test(value) || chance(30) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value);
  const hostLine = () =>
    [
      pick(hostPatterns),
      ...some(3, () => `${pick(variableNames)}=${quoted(pick(iniValues))}`),
      pick(["", "", "# note"]),
    ]
      .join(pick([" ", "\t"]))
      .replace(/\]\s*$/, "] # or it may pass for a header");
  const variableLine = () =>
    chance(20)
      ? `ansible_group_priority=${random.below(4)}`
      : `${pick(variableNames)}${pick(["=", " = "])}${pick(iniValues)}${pick(["", "", " # note"])}`;
  const sections = ["all", ...groupNames].flatMap((group) => [
    [`[${group}]${pick(["", " # note"])}`, ...some(2, hostLine), pick(["", "; note"])],
    [`[${group}:vars]`, ...some(3, variableLine)],
    [`[${group}:children]`, ...(group === "all" ? [] : childrenOf(group, random))],
  ]);
  return [...some(3, hostLine), ...shuffled(sections, random).flat()].join("\n");
}

function yamlVariables(random, indent) {
  return random.some(3, () => `${indent}${random.pick(variableNames)}: ${random.pick(yamlValues)}`);
}

function generateYaml(random) {
  const group = (name, indent) => [
    `${indent}${name}:`,
    ...shuffled(
      [
        [
          `${indent}  hosts:`,
          ...random
            .some(2, () => [
              `${indent}    "${random.pick(hostPatterns)}":`,
              ...yamlVariables(random, `${indent}      `),
            ])
            .flat(),
        ],
        [`${indent}  vars:`, ...yamlVariables(random, `${indent}    `)],
        [`${indent}  children:`, ...childrenOf(name, random).flatMap((child) => group(child, `${indent}    `))],
      ],
      random,
    ).flat(),
  ];
  return shuffled(["all", ...groupNames], random)
    .slice(0, 5)
    .flatMap((name) => group(name, ""))
    .join("\n");
}

/** Files, and the options to read them with. */
export function generateInventory(random) {
  const { pick, some, chance } = random;
  const files = {};
  const inventory = ["one", "two"].slice(0, 1 + random.below(2)).map((directory) => {
    const name = pick(["hosts", "hosts.ini", "hosts.yml", "hosts.yaml", "inventory"]);
    files[`${directory}/${name}`] = /^hosts(\.ini)?$/.test(name) ? generateIni(random) : generateYaml(random);
    if (chance(30)) files[`${directory}/z.ini`] = generateIni(random);
    return chance(50) ? directory : `${directory}/${name}`;
  });
  for (const base of ["one/", "one/", "two/", ""]) {
    const owners = [
      ...some(6, () => `group_vars/${pick(["all", "ungrouped", ...groupNames])}`),
      ...some(3, () => `host_vars/${pick(hostNames)}`),
    ];
    for (const owner of owners) {
      files[base + owner + pick([".yml", ".yaml", "/b.yml", "/a", "/c/d.yml", "/e.txt"])] = yamlVariables(
        random,
        "",
      ).join("\n");
    }
  }
  if (chance(30)) files["ansible.cfg"] = "[defaults]\nhash_behaviour = merge ; note\n";
  const extraVars = chance(30)
    ? [pick(["v1=1 v5='a b'", '{"v2": {"z": 1e3}}', "{v3: [no]}", 'v4="{{ a }} b" v6={{ c | d }}'])]
    : [];
  return { files, inventory, extraVars, limit: chance(30) ? pick(limits) : undefined };
}

const yamlDocuments = [
  "a: 1\nb:\n  - x\n  - y: 2\n    z: [1, {k: v}]\nc:\n- d\n- - e\n  - f\n",
  "base: &b\n  x: 1\n  y: &s text\nmore: &m {y: 2, w: 3}\nuse:\n  <<: [*b, *m]\n  x: *s\n",
  "a: |\n  one\n\n   two\nb: >-\n  three\n  four\n\n    five\n  six\nc: |+2\n   x\n\nd: e\n",
  "a: \"one\n  two\\\n  three\n\nfour\"\nb: 'it''s\nso'\nc: plain\n  goes on # note\n",
  '---\nlist: [\na, b,\n"c": d\n]\nmap: {a: b,\n  c: [], e}\n? k\n: v\n...\n',
  "- !!str 1\n- &a [x]\n- *a\n-\n- a: b\n  c:\n-   \"q\": 'r'\n",
];
export const yamlFragments = [
  " ",
  "  ",
  "\n",
  "\n  ",
  "\t",
  ": ",
  ":",
  "- ",
  "-",
  "#",
  " #",
  "'",
  '"',
  "[",
  "]",
  "{",
  "}",
  ",",
  "|",
  ">",
  "&a ",
  "*a",
  "? ",
  "\\",
  "---\n",
  "%",
  "@",
];

/** YAML with a few slips, as likely to be refused as not. */
export function generateYamlText(random) {
  return random.mutate(random.pick(yamlDocuments), yamlFragments);
}
