/** What the server adds to LSP. docs/editor.md is the reference. */
import { NotificationType, RequestType, RequestType0, type Range } from "vscode-languageclient/node";

/** A kernel by name, or else the one around a line (from 0). */
export interface Target {
  uri: string;
  kernel?: string;
  line?: number;
}

export type Stage = "ir" | "cuda";

export interface Origin {
  uri: string;
  line: number;
}

export interface View {
  kernel: string;
  text: string;
  /** For each line of the text, the source lines that it came from, innermost first. */
  origins: Origin[][];
}

export interface Signatures {
  kernel: string;
  signatures: { text: string; origin: string }[];
  selected: number;
}

export interface RunFrame {
  uri: string;
  range: Range;
  function: string;
  source: string;
}

export interface RunFinding {
  rule: string;
  message: string;
  stack: RunFrame[];
  block: number[] | null;
  position: number[] | null;
  /** Such as "total = -1.5". */
  values: string[];
}

export interface RunResult {
  status: "ok" | "failed" | "cancelled";
  summary: string;
  findings: RunFinding[];
}

export const viewRequest = new RequestType<Target & { stage: Stage }, View, void>("tilescope/view");
export const signaturesRequest = new RequestType<Target, Signatures, void>("tilescope/signatures");
export const runFindingsRequest = new RequestType0<RunFinding[], void>("tilescope/runFindings");
export const runOutput = new NotificationType<{ text: string }>("tilescope/runOutput");
