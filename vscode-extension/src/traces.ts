/** Finds the place that a line of a cuTile or TileLang trace names. */

export interface TracePlace {
  /** The part of the text to underline. */
  startIndex: number;
  length: number;
  path: string;
  /** Both from 1. */
  line: number;
  column: number;
}

/** Paths are shorter than this, so the rest of a long line need not be searched. */
const SEARCHED = 4200;

const FORMS = [
  // cuTile's exceptions:   "/a/k.py", line 7, col 9-30, in helper:
  /^\s*(?<link>"(?<path>[^"]+)", lines? (?<line>\d{1,9})(?:--\d{1,9})?(?:, col (?<column>\d{1,9})(?:-\d{1,9})?)?)(?!\d)/d,
  // cuTile's asserts: /a/k.py:7: tile block: [2, 0, 0], position: [44]: message
  /^\s*(?<link>(?<path>\S.*?):(?<line>\d{1,9})(?::(?<column>\d{1,9}))?): tile block: \[/d,
  // TileLang's asserts:   at k.py:7 in helper
  /^\s*at (?<link>(?<path>\S.*?):(?<line>\d{1,9})) in \S/d,
];

export function parseTraceLine(text: string): TracePlace | undefined {
  const head = text.slice(0, SEARCHED);
  for (const form of FORMS) {
    const match = form.exec(head);
    const link = match?.indices?.groups?.link;
    const { path, line, column } = match?.groups ?? {};
    if (link && path && Number(line) > 0) {
      const [start, end] = link;
      return { startIndex: start, length: end - start, path, line: Number(line), column: Number(column) || 1 };
    }
  }
  return undefined;
}
