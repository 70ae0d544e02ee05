/** The picker for the signature that hovers, hints, views and runs use. */
import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { signaturesRequest, type Target } from "./protocol";

export async function pickSignature(client: LanguageClient, target: Target): Promise<number | undefined> {
  const { kernel, signatures, selected } = await client.sendRequest(signaturesRequest, target);
  const items = signatures.map(({ text, origin }, index) => ({
    label: text,
    detail: origin,
    iconPath: new vscode.ThemeIcon(index === selected ? "check" : "blank"),
    index,
  }));
  const choice = await vscode.window.showQuickPick(items, { title: `Signature of ${kernel}`, matchOnDetail: true });
  return choice?.index;
}
