/** What happens around the server's run commands: trust, saving, output and findings. */
import * as vscode from "vscode";
import { FindingsView } from "./findings";
import { interpreterFor } from "./interpreter";
import type { RunResult, Target } from "./protocol";

type Execute = (target: Target & { interpreter?: string }) => Promise<RunResult>;

export class Runs implements vscode.Disposable {
  readonly output = vscode.window.createOutputChannel("tilescope run");
  readonly findings = new FindingsView();
  private started = 0;

  async run(target: Target, execute: Execute): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      return offerTrust();
    }
    if (!(await saveSources())) {
      throw new Error("Nothing was run, because a Python file could not be saved.");
    }
    const number = ++this.started;
    this.output.clear();
    this.output.show(true);
    await vscode.commands.executeCommand("setContext", "tilescope.running", true);
    try {
      const result = await execute({ ...target, interpreter: await interpreterFor(vscode.Uri.parse(target.uri)) });
      if (number === this.started) {
        await this.findings.show(result);
      }
    } finally {
      // A newer run replaces this one, and is still going.
      await vscode.commands.executeCommand("setContext", "tilescope.running", number !== this.started);
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.output, this.findings).dispose();
  }
}

/** All of them, since the kernel may import any. */
async function saveSources(): Promise<boolean> {
  const unsaved = vscode.workspace.textDocuments.filter(
    (document) => document.isDirty && document.languageId === "python" && document.uri.scheme === "file",
  );
  await Promise.all(unsaved.map(async (document) => document.save()));
  return unsaved.every((document) => !document.isDirty);
}

async function offerTrust(): Promise<void> {
  if (await vscode.window.showWarningMessage("A run executes the file, so it needs a trusted workspace.", "Manage Trust")) {
    await vscode.commands.executeCommand("workbench.trust.manage");
  }
}
