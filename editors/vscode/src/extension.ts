// The extension only starts warpscope's two servers, and draws the workgroup.

import * as vscode from "vscode";
import { registerDebugger } from "./debugging";
import { LanguageServer } from "./language-server";
import { WorkgroupView } from "./workgroup-view";

let server: LanguageServer | undefined;

export function activate(context: vscode.ExtensionContext): void {
  server = new LanguageServer();
  context.subscriptions.push(
    ...server.register(),
    ...registerDebugger(),
    ...new WorkgroupView(context.extensionUri).register(),
  );
  server.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
