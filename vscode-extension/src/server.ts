/** The life of the language server, and the status item that shows it. */
import * as vscode from "vscode";
import { LanguageClient, RevealOutputChannelOn, State, type Middleware, type StaticFeature } from "vscode-languageclient/node";
import { findInterpreter } from "./interpreter";
import { runOutput } from "./protocol";

const SELECTOR = [
  { language: "python", scheme: "file" },
  { language: "python", scheme: "untitled" },
  { language: "python", notebook: "*" },
];

/** Pushed diagnostics reach hidden tabs at once, where pulled ones would be polled for. */
const PUSHED_DIAGNOSTICS: StaticFeature = {
  fillClientCapabilities: (capabilities) => delete capabilities.textDocument?.diagnostic,
  initialize() {},
  getState: () => ({ kind: "static" }),
  clear() {},
};

export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel("tilescope", { log: true });
  private readonly status = vscode.window.createStatusBarItem("tilescope", vscode.StatusBarAlignment.Right, 90);
  private readonly output = new vscode.EventEmitter<string>();
  readonly onRunOutput = this.output.event;
  private running: LanguageClient | undefined;
  /** Restarts follow one another, so that two servers never overlap. */
  private transition: Promise<void> | undefined;

  constructor(
    private readonly extension: vscode.Uri,
    private readonly middleware: Middleware,
  ) {
    this.status.name = "tilescope";
    this.status.command = "tilescope.showMenu";
  }

  /** Whether anything has asked for the server yet. */
  get wanted(): boolean {
    return this.transition !== undefined;
  }

  get client(): LanguageClient {
    if (!this.running?.isRunning()) {
      throw new Error("The tilescope server is not running. Try the command tilescope: Restart Server.");
    }
    return this.running;
  }

  restart(): Promise<void> {
    this.transition = (this.transition ?? Promise.resolve()).then(async () => {
      await this.stop();
      await this.start().catch((error: Error) => this.reportFailure(error));
    });
    return this.transition;
  }

  async stop(): Promise<void> {
    const client = this.running;
    this.running = undefined;
    await client?.dispose().catch((error: Error) => this.log.warn(error.message));
  }

  dispose(): void {
    vscode.Disposable.from(this.status, this.output, this.log).dispose();
  }

  private async start(): Promise<void> {
    this.show(State.Starting, "Starting");
    const python = await findInterpreter(this.log);
    const launcher = vscode.Uri.joinPath(this.extension, "python", "serve.py").fsPath;
    // Python runs outside the workspace, and without trust ignores a PYTHONPATH that could lead into it.
    const args = vscode.workspace.isTrusted ? [launcher] : ["-E", launcher, "--bundled"];
    this.log.info(`Starting ${python} ${args.join(" ")}`);
    const client = new LanguageClient(
      "tilescope",
      "tilescope",
      { command: python, args, options: { cwd: this.extension.fsPath } },
      {
        documentSelector: SELECTOR,
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        synchronize: { configurationSection: "tilescope" },
        initializationOptions: () => ({ ...vscode.workspace.getConfiguration("tilescope"), runOutput: true }),
        middleware: this.middleware,
      },
    );
    client.registerFeature(PUSHED_DIAGNOSTICS);
    client.onNotification(runOutput, ({ text }) => this.output.fire(text));
    client.onDidChangeState(({ newState }) => this.show(newState, `Python: ${python}`));
    this.running = client;
    await client.start();
  }

  private show(state: State, tooltip: string): void {
    const ready = state === State.Running;
    const failed = !ready && state !== State.Starting;
    this.status.text = `$(${ready ? "check" : failed ? "warning" : "sync~spin"}) tilescope`;
    this.status.tooltip = tooltip;
    this.status.backgroundColor = failed ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    this.status.show();
    void vscode.commands.executeCommand("setContext", "tilescope.ready", ready);
  }

  private reportFailure(error: Error): void {
    this.log.error(error.message);
    this.show(State.Stopped, error.message);
    void vscode.window.showErrorMessage(error.message, "Open Setting", "Show Log").then(async (choice) => {
      if (choice === "Open Setting") {
        await vscode.commands.executeCommand("workbench.action.openSettings", "tilescope.interpreter");
      } else if (choice === "Show Log") {
        this.log.show();
      }
    });
  }
}
