import * as vscode from "vscode";
import { LanguageClient, type LanguageClientOptions } from "vscode-languageclient/node";
import { DEBUG_FINDING } from "./debugging";
import { complaintAbout, LANGUAGES, setting, workspaceFolder } from "./settings";

/** Keeps one `warpscope lsp` running with the present settings. */
export class LanguageServer {
  private client?: LanguageClient;
  private readonly outputChannel = vscode.window.createOutputChannel("warpscope");
  /** Settings may change again while the server is starting, so restarts wait their turn. */
  private lastRestart = Promise.resolve();

  register(): vscode.Disposable[] {
    return [
      this.outputChannel,
      vscode.commands.registerCommand("warpscope.restart", () => this.restart()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("warpscope")) this.restart();
      }),
    ];
  }

  restart(): void {
    this.lastRestart = this.lastRestart
      .then(() => this.stop())
      .then(() => this.start())
      .catch((error: unknown) => this.outputChannel.appendLine(String(error)));
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.isRunning()) await client.stop();
  }

  private async start(): Promise<void> {
    const args = ["lsp", ...setting("args"), ...setting("serverArgs")];
    const complaint = await complaintAbout(args);
    if (complaint) return void offerSettings(complaint);
    const server = { command: setting("path"), args, options: { cwd: workspaceFolder() } };
    this.client = new LanguageClient("warpscope", server, this.options());
    await this.client.start();
  }

  private options(): LanguageClientOptions {
    const shaders = LANGUAGES.flatMap((language) =>
      ["file", "untitled"].map((scheme) => ({ language, scheme })),
    );
    return {
      // The server tells jobs from other TOML files.
      documentSelector: [...shaders, { scheme: "file", pattern: "**/*.toml" }],
      outputChannel: this.outputChannel,
      initializationOptions: { debugCommand: DEBUG_FINDING },
      middleware: {
        provideInlayHints: (document, range, token, next) =>
          setting("hints") ? next(document, range, token) : [],
      },
    };
  }
}

async function offerSettings(complaint: string): Promise<void> {
  if (await vscode.window.showErrorMessage(complaint, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "warpscope");
  }
}
