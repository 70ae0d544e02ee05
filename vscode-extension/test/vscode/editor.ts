/** Real VS Code: code-server with the packaged extension installed, under headless Chromium. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createVSIX } from "@vscode/vsce";
import { chromium, type Browser, type Locator, type Page } from "playwright-core";

export const EXTENSION = join(__dirname, "..", "..");

function onPath(name: string, ...more: string[]): string | undefined {
  return [...(process.env.PATH ?? "").split(delimiter), ...more].map((folder) => join(folder, name)).find(existsSync);
}

export const CODE_SERVER = process.env.CODE_SERVER ?? onPath("code-server", "/opt/tilescope-code-server/bin");
export const CHROMIUM = process.env.CHROMIUM ?? onPath("chromium");

const SETTINGS = {
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "files.autoSave": "off",
  "files.hotExit": "off",
  "editor.minimap.enabled": false,
  "editor.occurrencesHighlight": "off",
  "editor.scrollBeyondLastLine": false,
  "workbench.activityBar.location": "hidden",
  "breadcrumbs.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "terminal.integrated.gpuAcceleration": "off",
};

export class Editor {
  /** code-server ignores settings whose path has a space. */
  readonly scratch = mkdtempSync(join(tmpdir(), "tilescope-vscode-"));
  readonly workspace = join(this.scratch, "my kernels");
  page!: Page;
  private browser: Browser | undefined;
  private serverPid: number | undefined;

  /** The workspace is not trusted at first. */
  async start(file: string, settings: object): Promise<void> {
    cpSync(join(__dirname, "workspace"), this.workspace, { recursive: true });
    mkdirSync(join(this.scratch, "user", "User"), { recursive: true });
    writeFileSync(join(this.scratch, "user", "User", "settings.json"), JSON.stringify({ ...SETTINGS, ...settings }));
    const host = await this.serve();
    this.browser = await chromium.launch({
      executablePath: CHROMIUM,
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
    });
    this.page = await this.browser.newPage({ viewport: { width: 1000, height: 620 } });
    this.page.setDefaultTimeout(Number(process.env.VSCODE_TIMEOUT ?? 180) * 1000);
    await this.page.route(
      (url) => url.host !== host,
      (route) => route.abort(),
    );
    // Without the host in this URI, VS Code takes the file and the server's diagnostics for different files.
    const payload = JSON.stringify([["openFile", `vscode-remote://${host}${join(this.workspace, file)}`]]);
    await this.page.goto(`http://${host}/?folder=${encodeURIComponent(this.workspace)}&payload=${encodeURIComponent(payload)}`);
    await this.page.locator(".monaco-editor .view-line").first().waitFor();
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    if (this.serverPid) {
      process.kill(-this.serverPid, "SIGKILL"); // The group: the extension host outlives its browser by hours.
    }
    rmSync(this.scratch, { recursive: true, force: true, maxRetries: 5 });
  }

  see(selector: string, text: string | RegExp = ""): Locator {
    return this.page.locator(selector, { hasText: text }).filter({ visible: true }).first();
  }

  async command(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.see(".quick-input-box input").fill(`>${title}`);
    await this.see(".quick-input-list .monaco-list-row", title).click();
  }

  async goTo(line: number, column: number): Promise<void> {
    await this.page.keyboard.press("Control+G");
    await this.see(".quick-input-box input").fill(`:${line}:${column}`);
    await this.page.keyboard.press("Enter");
    await this.see(".statusbar-item", `Ln ${line},`).waitFor();
  }

  async screenshot(name: string): Promise<void> {
    await sleep(500); // Widgets fade in.
    await this.page.screenshot({ path: join(EXTENSION, "screenshots", `${name}.png`) });
  }

  private async serve(): Promise<string> {
    const program = CODE_SERVER!;
    const env = {
      ...process.env,
      PATH: dirname(program) + delimiter + process.env.PATH,
      XDG_CONFIG_HOME: join(this.scratch, "config"),
      XDG_DATA_HOME: join(this.scratch, "data"),
      EXTENSIONS_GALLERY: "{}",
    };
    const folders = ["--user-data-dir", join(this.scratch, "user"), "--extensions-dir", join(this.scratch, "extensions")];
    const packagePath = join(this.scratch, "python.vsix");
    const cwd = join(__dirname, "python-extension");
    await createVSIX({ cwd, packagePath, dependencies: false, allowMissingRepository: true, skipLicense: true });
    const installs = [join(EXTENSION, "tilescope.vsix"), packagePath].flatMap((path) => ["--install-extension", path]);
    execFileSync(program, [...folders, ...installs], { env });
    const host = `127.0.0.1:${await freePort()}`;
    const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-getting-started-override", "--disable-proxy"];
    const server = spawn(program, [...folders, "--bind-addr", host, "--auth", "none", ...quiet], {
      env,
      detached: true,
      stdio: "ignore",
    });
    this.serverPid = server.pid;
    while (!(await fetch(`http://${host}/healthz`).catch(() => undefined))?.ok) {
      if (server.exitCode !== null) {
        throw new Error(`code-server ended with status ${server.exitCode}`);
      }
      await sleep(200);
    }
    return host;
  }
}

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}
