/** The inventory that the templates below are rendered in. */
export const templateInventory = `
all:
  vars:
    word: Hello World
    count: 3
    ratio: 1.5
    flag: yes
    nothing: ~
    ports: [80, 443, 8080]
    names: [b, A, c, a]
    labels: { zone: east, rack: 7, deep: { list: [1], on: true } }
    users: [{ name: bo, age: 30, admin: true }, { name: Al, age: 25, admin: false }, { name: cy, age: 30 }]
    url: "https://{{ inventory_hostname }}:{{ ports[1] }}"
    partly: { good: 1, bad: "{{ missing }}", own: "{{ partly.good + 1 }}" }
    broken: "x{{ missing }}"
    literal: !unsafe "{{ word }}"
    loop_a: "{{ loop_b }}"
    loop_b: "{{ loop_a }}"
    day: 2024-05-01
  children:
    etcd:
      hosts:
        node1: { ip: 10.0.0.1 }
        node2.example.com: { ip: 10.0.0.2, ansible_host: 192.0.2.2 }
    workers:
      hosts:
        node3:
`;

// A grammar: each <kind> is replaced by one of its forms. The first line of a kind holds those that end the descent.
const grammar = {
  text: [
    `word ¦ '' ¦ 'a,b,,c' ¦ ' x  y ' ¦ 'v1.30.2' ¦ '12' ¦ '1.50' ¦ "it's" ¦ 'é-ü_x' ¦ '/etc/k8s/a.tar.gz' ¦ 'yes' ¦ url ¦ inventory_hostname ¦ literal ¦ labels.zone`,
    "<text> | lower ¦ <text> | upper ¦ <text> | title ¦ <text> | capitalize ¦ <text> | trim ¦ <text> | trim('x H') ¦ <text> | reverse",
    "<any> | string ¦ <any> ~ <any> ¦ <text> + <text> ¦ <text> * <small> ¦ <text>[<small>:] ¦ <text>[:<small>] ¦ <text>[::-1] ¦ <text>[<small>]",
    "<text> | replace(<text>, <text>) ¦ <text>.replace('l', 'L', <small>) ¦ <text>.strip() ¦ <text>.lstrip('v') ¦ <text>.rstrip('d0') ¦ <text>.title()",
    "<text>.zfill(8) ¦ <text>.center(14, '*') ¦ <text>.ljust(9) ¦ <text> | center(15) ¦ <text> | truncate(6, leeway=0) ¦ <text> | indent(2, true) ¦ <text>.removeprefix('v')",
    "<list> | join(<text>) ¦ <text>.join(<texts>) ¦ <texts> | first ¦ <texts> | last ¦ <texts> | max ¦ <texts> | min",
    "<text> | regex_replace(<regex>, '<\\1>') ¦ <text> | regex_replace(<regex>, '-', ignorecase=true) ¦ <text> | regex_escape",
    "<any> | to_json ¦ <any> | to_nice_json ¦ <tree> | to_yaml ¦ <tree> | to_nice_yaml(indent=2) ¦ <tree> | to_nice_yaml ¦ <any> | tojson",
    "<text> | b64encode ¦ <text> | b64encode | b64decode ¦ <text> | hash('sha256') ¦ <text> | md5 ¦ <text> | to_uuid ¦ <text> | quote ¦ <text> | urlencode",
    "<text> | basename ¦ <text> | dirname ¦ [<text>, <text>] | path_join ¦ <any> | type_debug ¦ url | urlsplit('hostname')",
    "'%s:%03d' % (<any>, <int>) ¦ '%-6s|%5.2f|%x' | format(<text>, <float>, <int>) ¦ '{}-{:>5}-{n:.1f}'.format(<any>, <int>, n=<float>)",
  ],
  regex: [
    String.raw`'^(.*)$' ¦ '(\d+)' ¦ '([a-z])\.' ¦ '(?P<w>\w+)' ¦ '(l+)o?' ¦ '(?i)(h)' ¦ '(\s*)' ¦ '([^,\-]+),' ¦ '^v?(\d+)\.(\d+)'`,
  ],
  // PyYAML gives an anchor to a collection that comes twice, and JSON has none that does.
  tree: ["<mapping> | to_json | from_json ¦ <list> | to_json | from_json"],
  small: ["0 ¦ 1 ¦ 2 ¦ -1 ¦ -3 ¦ 5"],
  int: [
    "count ¦ 0 ¦ 7 ¦ -7 ¦ 2 ¦ 1_000 ¦ 0x1f ¦ ports[0] ¦ ports.1 ¦ labels.rack ¦ partly.own",
    "<int> + <int> ¦ <int> - <int> ¦ <int> * <int> ¦ <int> // <int> ¦ <int> % <int> ¦ <small> ** 3 ¦ -<int> ¦ <int> | abs",
    "<any> | int ¦ <text> | int(-1, 16) ¦ <list> | length ¦ <text> | length ¦ <mapping> | count ¦ <ints> | sum ¦ <ints> | max ¦ <int> | round(-1)",
    "<text>.find('o') ¦ <text>.count('l') ¦ <texts>.index(<text>) ¦ users | sum(attribute='age') ¦ <text> | wordcount",
  ],
  float: [
    "ratio ¦ 2.0 ¦ 0.1 ¦ -2.5 ¦ 1e3 ¦ 0.125",
    "<int> / <int> ¦ <float> + <int> ¦ <float> * <float> ¦ <float> // 2 ¦ <float> % <small> ¦ <any> | float ¦ <small> | pow(2)",
    "<float> | round ¦ <float> | round(2) ¦ <float> | round(1, 'ceil') ¦ <float> | round(0, 'floor')",
  ],
  bool: [
    "flag ¦ true ¦ False ¦ missing is defined ¦ broken is undefined ¦ partly.bad is defined ¦ 'etcd' in group_names",
    "not <any> ¦ <any> | bool ¦ <any> == <any> ¦ <any> != <any> ¦ <int> < <float> ¦ <int> <= <int> < <int> ¦ <text> > <text> ¦ <ints> < <ints>",
    "<text> in <text> ¦ <any> in <list> ¦ <text> not in <mapping> ¦ <text>.startswith(('H', 'v')) ¦ <text>.endswith('d') ¦ <text>.isdigit()",
    "<any> is string ¦ <any> is number ¦ <any> is mapping ¦ <any> is iterable ¦ <any> is not none ¦ <any> is boolean ¦ <any> is integer ¦ <any> is truthy",
    "<int> is odd ¦ <int> is divisibleby 2 ¦ <text> is match(<regex>) ¦ <text> is search(<regex>) ¦ <text> is lower ¦ <ints> is subset(<ints>) ¦ <list> is any",
    "<version> is version(<version>, '>=') ¦ <version> is version(<version>, 'lt', version_type='semver') ¦ <version> is version(<version>, '==', strict=true)",
  ],
  version: ["'1.30.2' ¦ 'v1.30.2' ¦ '1.9' ¦ '1.9.0' ¦ 1.10 ¦ '1.30.2-rc.1' ¦ '1.30.2+k3s1' ¦ 'v1.4'"],
  texts: [
    "names ¦ [] ¦ groups.etcd ¦ groups['all'] ¦ group_names",
    "<text>.split() ¦ <text>.split(',') ¦ <text> | split('.', 1) ¦ <text>.rsplit('/', 1) ¦ <text> | list ¦ <mapping>.keys() | list ¦ [<text>, <text>]",
    "<texts> | sort ¦ <texts> | sort(reverse=true, case_sensitive=true) ¦ <texts> | unique ¦ <texts> | map('upper') | list ¦ <texts> + <texts>",
    "<texts> | select('match', <regex>) | list ¦ <texts> | reject('equalto', <text>) | list ¦ <texts> | map('regex_replace', '^(.*)$', '\\1:80') | list",
    "groups.etcd | map('extract', hostvars, 'ip') | list ¦ <texts> | map('extract', hostvars, ['ip']) | select('defined') | list ¦ groups.all | map('extract', hostvars) | map(attribute='url') | list",
    "users | sort(attribute='age,name') | map(attribute='name') | list ¦ users | selectattr('admin', 'defined') | rejectattr('admin') | map(attribute='name') | list",
  ],
  ints: [
    "ports ¦ [3, 1, 2, 1] ¦ range(4) | list",
    "range(<small>, 6, 2) | list ¦ <ints> | sort ¦ <ints> | select('gt', <int>) | list ¦ <texts> | map('int') | list ¦ <ints>[<small>:<small>] ¦ [<int>, <int>]",
    "<ints> | union(<ints>) | sort ¦ <ints> | intersect(<ints>) | sort ¦ <ints> | difference(<ints>) | sort ¦ <ints> | symmetric_difference(<ints>) | sort",
  ],
  list: [
    "users ¦ ports ¦ names ¦ [1, [2, [none, 'x']]]",
    "<texts> ¦ <ints> ¦ [<any>, <any>] ¦ <list> | flatten ¦ <list> | flatten(levels=1) ¦ <list> | reverse | list ¦ <list> | select | list ¦ <list> | batch(2, 0) | list",
    "<mapping> | dict2items ¦ <mapping>.values() | list ¦ users | map(attribute='admin', default=<any>) | list ¦ <list> * <small>",
  ],
  mapping: [
    "labels ¦ {} ¦ users[0] ¦ labels.deep ¦ {'zone': 'west', 'deep': {'list': [2, 1]}}",
    "{'a': <any>, 'b': <any>} ¦ dict(a=<any>) ¦ dict(<texts> | zip(<list>)) ¦ <mapping> | dict2items | items2dict ¦ <mapping> | to_json | from_json",
    "<mapping> | combine(<mapping>) ¦ <mapping> | combine(<mapping>, recursive=true, list_merge='append_rp') ¦ <mapping> | to_yaml | from_yaml",
  ],
  any: [
    "none ¦ nothing ¦ word ¦ count ¦ ports ¦ labels ¦ 0 ¦ ''",
    "<text> ¦ <text> ¦ <int> ¦ <float> ¦ <bool> ¦ <list> ¦ <mapping> ¦ <any> if <any> else <any> ¦ <any> or <any> ¦ <any> and <any>",
    "<absent> | default(<any>) ¦ <any> | default(<any>, true) ¦ <any> | d(<absent>) ¦ <any> | ternary(<any>, <absent>) ¦ <mapping>.get('zone', <any>) ¦ <text> | regex_search(<regex>)",
  ],
  absent: [
    "missing ¦ missing.a['b'] ¦ labels.none ¦ ports[9] ¦ broken ¦ hostvars.node3.ip ¦ missing | lower ¦ [] | first ¦ loop_a",
  ],
  template: [
    "{{ <text> }} ¦ {{ <text> }} ¦ {{ <text> }} ¦ {{ <int> }} ¦ {{ <float> }} ¦ {{ <bool> }} ¦ {{ <bool> }} ¦ {{ <list> }} ¦ {{ <mapping> }} ¦ {{ <any> }}",
    "a {{ <any> }} {{- <any> }}\n ¦ {{ <float> }}s ¦ {% if <any> %}\n{{ <any> }}\n{% elif <bool> -%}\n b{% else %}{% endif %}\n",
    "{% for x in <list> if <any> %}{{ loop.index }}={{ x }}{{ ',' if not loop.last }}{% else %}none{% endfor %}",
    "{% for k, v in <mapping> | dictsort -%}\n  {{ k }}: {{ v }}\n{% endfor %} ¦ {% set a, b = <any>, <any> %}{{ [b, a] }}",
    "{{ <list> | zip(<list>) | list }} ¦ {{ <texts> | product(<ints>) | map('join', ':') | list }} ¦ {{ <text> | regex_findall(<regex>) }}",
  ],
};

export function generateTemplate(random) {
  const expand = (kind, depth) => {
    const isLeaf = kind !== "template" && (depth <= 0 || random.chance(20));
    const form = random.pick(
      (isLeaf
        ? grammar[kind].slice(0, 1)
        : grammar[kind].slice(Number(kind !== "template" && grammar[kind].length > 1))
      ).flatMap((line) => line.split(" ¦ ")),
    );
    return form.replace(/(?<!P)<([a-z]+)>/g, (_, inner) => `(${expand(inner, depth - 1)})`);
  };
  return expand("template", 3);
}

/** Rules that a grammar of well-typed expressions would not reach. */
export const writtenTemplates = String.raw`
{{ 1 + 2 * 3 ** 2 // 4 - -1 }}
{{ 2 ** 3 ** 2 }}
{{ -count | abs }}
{{ 'a' ~ 1 + 2 }}
{{ 'a' ~ 2 * 3 }}
{{ ports | length - 1 }}
{{ not flag == false }}
{{ 1 if false else 2 if false else 3 }}
{{ 'a' 'b' }}
{{ 1, 2 }}
{{ 'a\nb\'c' }}
{% set x = 'a\nb\'c\d' %}{{ x }}
{{ '}}' }}{{ {'a': {'b': 1}} }}
{{ users.0.name }}
{{ 1 + 'a' }}
{{ 1 < 'a' }}
{{ (missing + 1) | default(2) }}
{{ [missing] | join | default('none') }}
{{ [missing] | length }}
{{ missing | mandatory }}
{{ partly }}
{{ partly.good }}
{{ partly | length }}
{{ loop_a }}
{{ count | default(loop_a) }}
{{ '' }}{{ 1 }}
{{ none }}{{ 1 }}
{# note #}
a {#- note -#} b
{% raw %} {{ word }} {% endraw %}!
{% set ns = namespace(n=0) %}{% for p in ports %}{% set ns.n = ns.n + p %}{% endfor %}{{ ns.n }}
{% set n = 0 %}{% for p in ports %}{% set n = n + p %}{% endfor %}{{ n }}
{% set l = [] %}{% for h in groups.etcd %}{% set _ = l.append(hostvars[h].ip) %}{% endfor %}{{ l }}
{% set l = [] %}{% for h in names %}{{ l.append(h) }}{% endfor %}{{ l | join(',') }}
{% set d = {} %}{% set _ = d.update({'a': 1}, b=2) %}{% set _ = d.setdefault('c', []).extend([1]) %}{{ d.pop('a') }}{{ d }}
{% set x %}a{{ count }}{% endset %}{{ x | upper }}
{% set x | upper %}a{% endset %}{{ x }}
{% filter upper %}a{{ word }}{% endfilter %}
{% with a = 1, b = 2 %}{{ a + b }}{% endwith %}{{ a | default('!') }}
{% macro pair(a, b='x') %}{{ a }}={{ b }}{% endmacro %}{{ pair(1) }},{{ pair(b=2, a=3) }}
{% for a in [1, 2] %}{% for b in 'xy' %}{{ loop.index0 }}{{ loop.cycle('o', 'e') }}{% endfor %}{{ loop.revindex }}{{ loop.previtem | default('-') }}{% endfor %}
{% for k, v in labels.items() %}{{ k }}{% endfor %}
{% for x in nothing %}{% endfor %}
{% if true %}
{% endif %}
{% if true %}a{% else %}b{% else %}c{% endif %}
{{ word
{{ }}
{{ word | }}
{{ word | no_such_filter }}
{{ .Node.Name }}
{{ word.constructor }}
{{ labels.__proto__ }}
{{ labels['__class__'] }}
{{ word.__class__.__mro__ }}
{{ vars['wo' ~ 'rd'] }}
{{ lookup('vars', 'word') }} {{ lookup('vars', 'missing', default='d') }}
{{ lookup('env', 'KUBEKEEL_UNSET') }}|{{ lookup('ansible.builtin.env', 'KUBEKEEL_UNSET', default='d') }}
{{ query('env', 'KUBEKEEL_UNSET') }}
{{ lookup('file', 'hosts.yml') | length }}
{{ lookup('file', 'missing.txt') }}
{{ lookup('file', 'missing.txt', errors='ignore') }}
{{ {'a': omit, 'b': [omit, 1]} }}
{{ ansible_host }} {{ hostvars.node1.ansible_host | default('unset') }}
{{ hostvars['node2.example.com'].inventory_hostname_short }} {{ hostvars.node3.group_names }}
{{ hostvars | list }} {{ 'node3' in hostvars }} {{ 'ip' in hostvars.node3 }}
{{ hostvars.values() | selectattr('ip', 'defined') | map(attribute='ip') | list }}
{{ groups }}
{{ ansible_default_ipv4.address | default('no facts') }} {{ ansible_facts }}
{{ inventory_dir == playbook_dir }} {{ inventory_file | basename }}
{{ day }} {{ day | string }} {{ [day] | to_json }}
{{ word | ansible.builtin.regex_search('(?P<a>\w+) (\w+)', '\2', '\g<a>') }}
{{ word | regex_replace('(?P<a>o)', '\g<a>\g<0>\n', count=1) }}
{{ word | regex_replace('o', '\2') }}
{{ word | regex_replace('(', '') }}
{{ word | regex_replace('x*', '-') }}
{{ 'a{1}' | regex_replace('a{1\}|l{,2}o', '-') }}
{{ users | groupby('age') }}
{{ users | unique(attribute='age') | length }} {{ (users | max(attribute='age')).name }}
{{ ports | zip_longest(names, fillvalue=0) | list }}
{{ '{}:{}'.format(*ports) }} {{ '{zone}'.format(**labels) }} {{ '%(zone)s' % labels }} {{ '{:08,.2f}'.format(12345.678) }}
{{ 1e16 }} {{ 0.00001 }} {{ 10 ** 20 }} {{ 2.5 | round }} {{ 2.675 | round(2) }} {{ 7 | round }}
{{ '2GB' | human_to_bytes }} {{ '1.5M' | human_to_bytes }} {{ 8 | log(2) }} {{ 9 | root }}
{{ 'https://u:p@[fd00::1]:6443/a?b#c' | urlsplit }}
{{ {'a b': 'c/d', 'e': 1} | urlencode }} {{ 'a.tar.gz' | splitext | last }} {{ 'a//b/../c/' | normpath }}
{{ range(30) | map('string') | list | to_yaml }}
{{ word.partition(' ') | last }} {{ word.rpartition('x') | last }} {{ word.splitlines() }}
{{ 'no' is truthy(convert_bool=true) }} {{ ports is contains 80 }} {{ 1 is in ports }} {{ none is sameas none }}
`
  .trim()
  .split("\n");
