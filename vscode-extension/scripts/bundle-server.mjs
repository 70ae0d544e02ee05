// Fills bundled/ with the server and its dependencies, all pure Python. PYTHON names the interpreter whose pip to use.
import { execFileSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { env } from "node:process";

const extension = join(import.meta.dirname, "..");
const bundled = join(extension, "bundled");
const portable = ["--only-binary=:all:", "--platform=any", "--python-version=3.11"];

rmSync(bundled, { recursive: true, force: true });
execFileSync(
  env.PYTHON ?? "python3",
  ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", ...portable, "--target", bundled, ".."],
  { cwd: extension, stdio: "inherit" },
);
// These two hold paths of the machine that built the package.
rmSync(join(bundled, "bin"), { recursive: true, force: true });
for (const name of readdirSync(bundled).filter((name) => name.endsWith(".dist-info"))) {
  rmSync(join(bundled, name, "direct_url.json"), { force: true });
}
