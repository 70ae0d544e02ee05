/** A kernel's IR or CUDA beside its source. It follows edits, and each side follows the other's cursor. */
import * as vscode from "vscode";
import { viewRequest, type Origin, type Stage, type Target } from "./protocol";
import type { Server } from "./server";

const SCHEME = "tilescope";
const EXTENSIONS = { ir: "tir", cuda: "cu" };

export class Views implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  /** By the URI of the view. */
  private readonly origins = new Map<string, Origin[][]>();
  private readonly highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.wordHighlightStrongForeground"),
  });
  private readonly subscriptions = vscode.Disposable.from(
    this.changed,
    this.highlight,
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.workspace.onDidChangeTextDocument(({ document }) => this.edited(document)),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => this.origins.delete(uri.toString())),
    vscode.window.onDidChangeVisibleTextEditors(() => this.refresh()),
    vscode.window.onDidChangeTextEditorSelection(() => this.follow()),
  );

  constructor(private readonly server: Server) {}

  async open(target: Target, stage: Stage): Promise<void> {
    // The name outlives edits, where the cursor's line would not.
    const { kernel } = await this.server.client.sendRequest(viewRequest, { ...target, stage });
    const query = JSON.stringify({ ...target, kernel, stage });
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `${kernel}.${EXTENSIONS[stage]}`, query });
    await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
    this.follow();
  }

  refresh(): void {
    for (const { document } of visibleViews()) {
      this.changed.fire(document.uri);
    }
  }

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    try {
      const view = await this.server.client.sendRequest(viewRequest, JSON.parse(uri.query) as Target & { stage: Stage });
      const normal = (origin: Origin) => ({ ...origin, uri: vscode.Uri.parse(origin.uri).toString() });
      this.origins.set(
        uri.toString(),
        view.origins.map((chain) => chain.map(normal)),
      );
      return view.text;
    } catch (error) {
      this.origins.delete(uri.toString());
      return `// ${(error as Error).message}`;
    }
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private edited(document: vscode.TextDocument): void {
    if (document.languageId === "python") {
      this.refresh();
    } else if (document.uri.scheme === SCHEME) {
      this.follow();
    }
  }

  private follow(): void {
    const active = vscode.window.activeTextEditor;
    if (!active) {
      return;
    }
    const uri = active.document.uri.toString();
    const { line } = active.selection.active;
    const chain = this.origins.get(uri)?.[line] ?? [];
    for (const editor of vscode.window.visibleTextEditors) {
      const other = editor.document.uri.toString();
      const generated = (this.origins.get(other) ?? []).flatMap((origins, number) =>
        origins.some((origin) => origin.uri === uri && origin.line === line) ? [number] : [],
      );
      const sources = chain.filter((origin) => origin.uri === other).map((origin) => origin.line);
      this.mark(editor, [...generated, ...sources]);
    }
  }

  private mark(editor: vscode.TextEditor, lines: number[]): void {
    const ranges = lines.map((line) => new vscode.Range(line, 0, line, 0));
    editor.setDecorations(this.highlight, ranges);
    if (ranges[0]) {
      editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
  }
}

function visibleViews(): vscode.TextEditor[] {
  return vscode.window.visibleTextEditors.filter(({ document }) => document.uri.scheme === SCHEME);
}
