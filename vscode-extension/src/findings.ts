/** The last run's findings as a tree: message, block, element, values, and frames to click. */
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import type { RunFinding, RunFrame, RunResult } from "./protocol";

type Row = vscode.TreeItem & { children?: Row[] };

export class FindingsView implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private findings: RunFinding[] = [];
  private rows: Row[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("tilescope.findings", { treeDataProvider: this });

  async show(result: RunResult): Promise<void> {
    this.view.description = result.summary;
    this.list(result.findings, result.summary);
    if (this.rows.length) {
      await vscode.commands.executeCommand("setContext", "tilescope.hasRun", true);
      await vscode.commands.executeCommand("tilescope.findings.focus", { preserveFocus: true });
    }
  }

  /** Edits move the frames, and clear a finding whose line they change. */
  async follow(fetch: () => Promise<RunFinding[]>): Promise<void> {
    const before = this.findings;
    const now = before.length ? await fetch().catch(() => []) : before;
    if (this.findings === before && !isDeepStrictEqual(now, before)) {
      this.list(now, "The lines that failed have changed since the run.");
    }
  }

  private list(findings: RunFinding[], otherwise: string): void {
    this.findings = findings;
    this.rows = findings.map(findingRow);
    this.view.message = findings.length ? undefined : otherwise;
    this.view.badge = { value: findings.length, tooltip: "Findings of the last run" };
    this.changed.fire();
  }

  getTreeItem(row: Row): Row {
    return row;
  }

  getChildren(row?: Row): Row[] | undefined {
    return row ? row.children : this.rows;
  }

  dispose(): void {
    vscode.Disposable.from(this.view, this.changed).dispose();
  }
}

function findingRow(finding: RunFinding): Row {
  const facts: Row[] = [];
  if (finding.block) {
    const element = finding.position?.length ? `, element [${finding.position.join(", ")}]` : "";
    facts.push({ label: `block (${finding.block.join(", ")})${element}`, iconPath: new vscode.ThemeIcon("target") });
  }
  for (const label of finding.values) {
    facts.push({ label, iconPath: new vscode.ThemeIcon("symbol-variable") });
  }
  return {
    label: finding.message.split("\n", 1)[0],
    description: finding.rule,
    tooltip: finding.message,
    iconPath: new vscode.ThemeIcon("error", new vscode.ThemeColor("errorForeground")),
    collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
    children: [...facts, ...finding.stack.map(frameRow)],
  };
}

function frameRow(frame: RunFrame, depth: number): Row {
  const uri = vscode.Uri.parse(frame.uri);
  const { start, end } = frame.range;
  const selection = new vscode.Range(start.line, start.character, end.line, end.character);
  return {
    label: frame.function,
    description: `${posix.basename(uri.path)}:${start.line + 1} \u2002 ${frame.source}`,
    tooltip: `${uri.fsPath}:${start.line + 1}`,
    iconPath: new vscode.ThemeIcon(depth ? "call-incoming" : "debug-stackframe"),
    command: { command: "vscode.open", title: "Open", arguments: [uri, { selection }] },
  };
}
