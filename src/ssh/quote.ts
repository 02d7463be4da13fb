type Word = string | number;

/** The text as one shell word that means just that text, wherever in a command it stands. */
export function quote(text: string): string {
  // Always quoted: a bare `if`, `a=b` or `2` can be a keyword, an assignment or a file descriptor.
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** A shell script. Each interpolated value becomes one word, and each element of an array a word of its own. */
export function sh(literals: TemplateStringsArray, ...values: readonly (Word | readonly Word[])[]): string {
  const quoted = values.map((value) => {
    const words = typeof value === "object" ? value : [value];
    return words.map((word) => quote(String(word))).join(" ");
  });
  return literals.map((literal, index) => literal + (quoted[index] ?? "")).join("");
}
