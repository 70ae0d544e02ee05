import * as vscode from "vscode";
import type { ExecuteCommandSignature } from "vscode-languageclient/node";
import { interpreterChanges, noticePythonExtension } from "./interpreter";
import { runFindingsRequest, type RunResult, type Target } from "./protocol";
import { Runs } from "./runs";
import { Server } from "./server";
import { pickSignature } from "./signatures";
import { traceLinks } from "./terminal";
import { Views } from "./views";

/** Until a document matches, the server is not started: other Python projects should not pay for it. */
const TILE_CODE = /\bcuda\.tile\b|\bfrom\s+cuda\s+import\b|\bct\.\w|#\s*tile-\w+:/;

const MENU = [
  { label: "$(output) Show Log", command: "tilescope.showLog" },
  { label: "$(terminal) Show Run Output", command: "tilescope.showRunOutput" },
  { label: "$(debug-restart) Restart Server", command: "tilescope.restart" },
  { label: "$(gear) Settings", command: "workbench.action.openSettings" },
];

let server: Server;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server(context.extensionUri, {
    executeCommand: (command, [target], next) => execute(command, target as Partial<Target> | undefined, next),
  });
  const runs = new Runs();
  const views = new Views(server);

  /** Every command of the server passes through here, whether from a lens, the palette or a key. */
  async function execute(command: string, given: Partial<Target> | undefined, next: ExecuteCommandSignature) {
    if (command === "tilescope.cancelRun") {
      await next(command, []);
      return;
    }
    const target = given?.uri ? (given as Target) : cursorTarget();
    if (command === "tilescope.showIr" || command === "tilescope.showCuda") {
      await views.open(target, command === "tilescope.showIr" ? "ir" : "cuda");
    } else if (command === "tilescope.selectSignature") {
      const index = await pickSignature(server.client, target);
      if (index !== undefined) {
        await next(command, [{ ...target, index }]);
        views.refresh();
      }
    } else {
      // Sent directly, so that a refusal reaches the user rather than only the log.
      await runs.run(target, (argument) =>
        server.client.sendRequest<RunResult>("workspace/executeCommand", { command, arguments: [argument] }),
      );
    }
  }

  function restartIfWanted(): void {
    if (server.wanted) {
      void server.restart();
    }
  }

  async function startFor(document: vscode.TextDocument): Promise<void> {
    if (!server.wanted && document.languageId === "python" && TILE_CODE.test(document.getText())) {
      await server.restart();
    }
  }

  context.subscriptions.push(
    server,
    runs,
    views,
    server.onRunOutput((text) => runs.output.append(text)),
    vscode.commands.registerCommand("tilescope.restart", () => server.restart()),
    vscode.commands.registerCommand("tilescope.showLog", () => server.log.show()),
    vscode.commands.registerCommand("tilescope.showRunOutput", () => runs.output.show()),
    vscode.commands.registerCommand("tilescope.showMenu", showMenu),
    vscode.languages.onDidChangeDiagnostics(() => runs.findings.follow(async () => server.client.sendRequest(runFindingsRequest))),
    vscode.window.registerTerminalLinkProvider(traceLinks),
    vscode.workspace.onDidOpenTextDocument(startFor),
    vscode.workspace.onDidChangeTextDocument(({ document }) => startFor(document)),
    vscode.extensions.onDidChange(noticePythonExtension),
    interpreterChanges.event(restartIfWanted),
    vscode.workspace.onDidGrantWorkspaceTrust(restartIfWanted),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("tilescope.interpreter")) {
        restartIfWanted();
      }
    }),
  );
  vscode.workspace.textDocuments.forEach((document) => void startFor(document));
}

export function deactivate(): Promise<void> {
  return server.stop();
}

function cursorTarget(): Target {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.languageId !== "python") {
    throw new Error("Put the cursor in a kernel first.");
  }
  return { uri: editor.document.uri.toString(), line: editor.selection.active.line };
}

async function showMenu(): Promise<void> {
  const choice = await vscode.window.showQuickPick(MENU, { title: "tilescope" });
  if (choice) {
    await vscode.commands.executeCommand(choice.command, "@ext:tilescope.tilescope");
  }
}
