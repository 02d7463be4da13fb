import type { Command } from "commander";

/** What may follow a command. Anything else is completed as a file. */
interface Place {
  readonly path: readonly string[];
  readonly words: readonly string[];
  readonly flags: readonly string[];
}

/** The script holds all the words, so that no key press waits for Node.js to start. */
export function completionScript(program: Command, shell: string): string {
  const places = placesOf(program, []);
  if (shell === "fish") return places.flatMap(forFish).join("\n");
  return (shell === "zsh" ? "autoload -Uz bashcompinit && bashcompinit\n" : "") + forBash(places);
}

/** The deepest first. */
function placesOf(command: Command, path: readonly string[]): readonly Place[] {
  const words = [
    ...command.commands.map((inner) => inner.name()),
    ...(command.registeredArguments[0]?.argChoices ?? []),
  ];
  const flags = command
    .createHelp()
    .visibleOptions(command)
    .flatMap(({ long }) => long ?? []);
  return [...command.commands.flatMap((inner) => placesOf(inner, [...path, inner.name()])), { path, words, flags }];
}

function forBash(places: readonly Place[]): string {
  const cases = places.map(({ path, words, flags }) => {
    const start = `'${path.map((name) => `${name} `).join("")}'`;
    return `    ${start}*) command=${start} names='${words.join(" ")}' flags='${flags.join(" ")}' ;;`;
  });
  return `_kubekeel() {
  local word=\${COMP_WORDS[COMP_CWORD]} typed= command names flags index
  for ((index = 1; index < COMP_CWORD; index++)); do typed+="\${COMP_WORDS[index]} "; done
  case $typed in
${cases.join("\n")}
  esac
  [[ $typed == "$command" ]] || names=
  [[ $word != -* ]] || names=$flags
  COMPREPLY=($(compgen -W "$names" -- "$word"))
}
complete -o default -F _kubekeel kubekeel`;
}

function forFish({ path, words, flags }: Place): readonly string[] {
  const typed = path.map((name) => ` ${name}`).join("");
  const when = (rest: string): string =>
    `complete -c kubekeel -n 'string match -qr "^\\S+${typed}${rest}" -- (string join " " -- (commandline -opc))'`;
  const isLast = words.length === 0;
  return [
    ...(isLast ? [] : [`${when("\\z")} -f -a '${words.join(" ")}'`]),
    `${when(isLast ? "( |\\z)" : "\\z")} ${flags.map((flag) => `-l ${flag.slice(2)}`).join(" ")}`,
  ];
}
