type Paint = (text: string) => string;

/** How text is to look on one of the outputs. */
export interface View extends Readonly<Record<"bold" | "dim" | "red" | "green" | "yellow" | "cyan", Paint>> {
  readonly width: number;
  readonly verbose: boolean;
}

export function viewOf({ colour = false, width = 0, verbose = false }): View {
  const paint =
    (on: number, off: number): Paint =>
    (text) =>
      colour && text !== "" ? `\x1b[${on}m${text}\x1b[${off}m` : text;
  return {
    width: width || 120,
    verbose,
    bold: paint(1, 22),
    dim: paint(2, 22),
    red: paint(31, 39),
    green: paint(32, 39),
    yellow: paint(33, 39),
    cyan: paint(36, 39),
  };
}
