/** Finds a Python that can run the server. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

/** The part of the Python extension's API that we use. */
interface Environments {
  getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
  resolveEnvironment(path: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

const PYTHON_EXTENSION = "ms-python.python";
const WINDOWS = process.platform === "win32";
const ON_PATH = WINDOWS ? ["python", "py"] : ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11"];
const NEEDED = "tilescope needs Python 3.11 or later";

/** Fires when the user picks another interpreter in the Python extension, once that has been asked for one. */
export const interpreterChanges = new vscode.EventEmitter<void>();
let subscription: vscode.Disposable | undefined;

/** The Python extension may come after the server has started: when it is installed, or trust enables it. */
export function noticePythonExtension(): void {
  if (!subscription && vscode.extensions.getExtension(PYTHON_EXTENSION)) {
    interpreterChanges.fire();
  }
}

async function pythonEnvironments(): Promise<Environments | undefined> {
  try {
    const extension = vscode.extensions.getExtension<{ environments?: Environments }>(PYTHON_EXTENSION);
    const environments = (await extension?.activate())?.environments;
    subscription ??= environments?.onDidChangeActiveEnvironmentPath(() => interpreterChanges.fire());
    return environments;
  } catch {
    return undefined; // Its failure to start is its own to report.
  }
}

/** Throws an error that says what to install or change. */
export async function findInterpreter(log: vscode.LogOutputChannel): Promise<string> {
  const configured = configuredInterpreter(vscode.workspace.workspaceFolders?.[0]?.uri);
  if (configured) {
    const flaw = await flawOf(configured);
    if (flaw) {
      throw new Error(`${NEEDED}, but ${configured} ${flaw}. Change the setting tilescope.interpreter.`);
    }
    return configured;
  }
  const project = await projectInterpreters(vscode.workspace.workspaceFolders?.[0]?.uri);
  for (const candidate of [...project, ...ON_PATH]) {
    const flaw = await flawOf(candidate);
    if (!flaw) {
      return candidate;
    }
    log.info(`${candidate} ${flaw}`);
  }
  throw new Error(`${NEEDED} and found none. Install one, or name it in the setting tilescope.interpreter.`);
}

/** The interpreter for running a file. Each workspace folder may have its own. */
export async function interpreterFor(file: vscode.Uri): Promise<string | undefined> {
  const folder = vscode.workspace.getWorkspaceFolder(file)?.uri;
  return configuredInterpreter(folder) || (await projectInterpreters(folder))[0];
}

function configuredInterpreter(folder: vscode.Uri | undefined): string {
  const setting = vscode.workspace.getConfiguration("tilescope", folder).get("interpreter", "").trim();
  if (!vscode.workspace.isTrusted && setting.includes("${workspaceFolder}")) {
    return "";
  }
  return setting.replace(/^~(?=[/\\])/, homedir).replace("${workspaceFolder}", () => folder?.fsPath ?? "");
}

/** An interpreter that the workspace names or holds is the workspace's code, so it needs trust. */
async function projectInterpreters(folder: vscode.Uri | undefined): Promise<string[]> {
  if (!vscode.workspace.isTrusted) {
    return [];
  }
  const environments = await pythonEnvironments();
  const chosen = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath(folder));
  const local = folder && join(folder.fsPath, ".venv", WINDOWS ? "Scripts/python.exe" : "bin/python");
  return [chosen?.executable.uri?.fsPath, local].filter((path): path is string => !!path && existsSync(path));
}

async function flawOf(python: string): Promise<string | undefined> {
  try {
    const { stdout, stderr } = await promisify(execFile)(python, ["--version"], { cwd: homedir(), timeout: 30_000 });
    const [version, major, minor] = /Python (\d+)\.(\d+)/.exec(stdout + stderr) ?? [];
    if (!version) {
      return "is not a Python interpreter";
    }
    return Number(major) === 3 && Number(minor) >= 11 ? undefined : `is ${version}`;
  } catch {
    return "cannot be started";
  }
}
