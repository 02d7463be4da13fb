// Runs the demo in a terminal, and draws what that showed into docs/demo.svg as an animation.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import xterm, { type IBufferCell, type IBufferLine } from "@xterm/headless";

const [columns, rows] = [110, 28];
const cell = { width: 7.8, height: 17 };
const margin = 12;
const speed = 4;
const frameSeconds = 1;
const lastFrameSeconds = 6;
const colours = ["#666", "#f47067", "#6bc46d", "#daaa3f", "#6cb6ff", "#dcbdfb", "#56d4dd", "#ddd"];

const terminal = new xterm.Terminal({ cols: columns, rows, allowProposedApi: true });
/** Each line is drawn once, and the frames refer to it. */
const lineIds = new Map<string, string>();
const frames: string[] = [];

function styleOf(one: IBufferCell): string {
  const fill = one.isFgPalette() ? ` fill="${colours[one.getFgColor() % 8]}"` : "";
  return `${fill}${one.isBold() ? ' font-weight="bold"' : ""}${one.isDim() ? ' opacity=".6"' : ""}`;
}

function draw(line: IBufferLine): string {
  const runs: { column: number; style: string; text: string }[] = [];
  for (let column = 0; column < columns; column++) {
    const one = line.getCell(column);
    const [style, text] = [styleOf(one), one.getChars() || " "];
    if (runs.at(-1)?.style === style) runs.at(-1).text += text;
    else runs.push({ column, style, text });
  }
  const escaped = (text: string) => text.trimEnd().replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return runs
    .filter(({ text }) => text.trim())
    .map(({ column, style, text }) => `<text x="${(column * cell.width).toFixed(1)}"${style}>${escaped(text)}</text>`)
    .join("");
}

function takeFrame(): void {
  const { active } = terminal.buffer;
  const uses = Array.from({ length: rows }, (_, row) => {
    const drawn = draw(active.getLine(active.viewportY + row));
    if (!drawn) return "";
    if (!lineIds.has(drawn)) lineIds.set(drawn, `l${lineIds.size}`);
    return `<use href="#${lineIds.get(drawn)}" y="${(row + 1) * cell.height}"/>`;
  });
  frames.push(uses.join(""));
}

function toSvg(): string {
  const [width, height] = [Math.ceil(columns * cell.width) + 2 * margin, rows * cell.height + 2 * margin];
  const shown = [...frames, ...Array((lastFrameSeconds * speed) / frameSeconds).fill(frames.at(-1))];
  const film = `animation: film ${(shown.length * frameSeconds) / speed}s steps(${shown.length}) infinite`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="13" fill="#ddd">
<title>npm run demo, at ${speed} times its speed</title>
<style>text { white-space: pre } #film { ${film} } @keyframes film { to { transform: translateX(-${shown.length * width}px) } }</style>
<defs>
${[...lineIds].map(([drawn, id]) => `<g id="${id}">${drawn}</g>`).join("\n")}
</defs>
<rect width="100%" height="100%" rx="6" fill="#1c2128"/>
<g id="film">
${shown.map((frame, index) => `<g transform="translate(${index * width + margin} ${margin / 2})">${frame}</g>`).join("\n")}
</g>
</svg>
`;
}

terminal.write("$ npm run demo\r\n");
const command = `stty cols ${columns} rows ${rows}; npm run --silent demo`;
const demo = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], {
  env: { ...process.env, TERM: "xterm-256color", NO_COLOR: "" },
  stdio: ["pipe", "pipe", "inherit"],
});
demo.stdout.on("data", (chunk) => terminal.write(chunk));
const camera = setInterval(takeFrame, frameSeconds * 1000);
const [status] = await once(demo, "close");
clearInterval(camera);
await new Promise<void>((resolve) => terminal.write("", resolve));
takeFrame();
if (status === 0) writeFileSync(join(import.meta.dirname, "../docs/demo.svg"), toSvg());
process.exit(status);
