import * as vscode from "vscode";
import { activeSession } from "./debugging";
import type { FromPanel, ToPanel, Workgroup } from "./protocol";

const VIEW = "warpscope.workgroup";

/** What the menu of the Variables view hands to a command. */
interface VariableContext {
  variable: { name: string; evaluateName?: string };
}

/** The extension's side of the panel of lanes. It follows the frame that VS Code has in focus. */
export class WorkgroupView implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private expression = "";
  /** Counts requests, so that a late answer does not replace a newer one. */
  private asked = 0;

  constructor(private readonly root: vscode.Uri) {}

  register(): vscode.Disposable[] {
    return [
      vscode.window.registerWebviewViewProvider(VIEW, this),
      vscode.debug.onDidChangeActiveStackItem(() => this.refresh()),
      vscode.debug.onDidTerminateDebugSession(() => this.refresh()),
      vscode.debug.onDidStartDebugSession(({ type }) => type === "warpscope" && reveal()),
      // A stop can leave the same frame in focus.
      vscode.debug.registerDebugAdapterTrackerFactory("warpscope", {
        createDebugAdapterTracker: () => ({
          onDidSendMessage: ({ event }: { event?: string }) => {
            if (event === "stopped") void this.refresh(true);
          },
        }),
      }),
      vscode.commands.registerCommand("warpscope.showAcross", ({ variable }: VariableContext) => {
        this.expression = variable.evaluateName ?? variable.name;
        return Promise.all([reveal(), this.refresh()]);
      }),
    ];
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidDispose(() => (this.view = undefined));
    view.webview.options = { enableScripts: true, localResourceRoots: [this.root] };
    view.webview.onDidReceiveMessage((message: FromPanel) => this.hear(message));
    view.webview.html = page(view.webview, this.root);
  }

  private async hear(message: FromPanel): Promise<void> {
    if (message.kind === "choose") {
      // VS Code shows the message of a request that fails.
      const chosen = activeSession()?.customRequest("choose", { invocation: message.invocation });
      return chosen?.then(undefined, () => this.refresh());
    }
    if (message.kind === "show") this.expression = message.expression;
    return this.refresh();
  }

  private async refresh(hasJustStopped = false): Promise<void> {
    if (!this.view) return;
    const [asked, { expression }] = [++this.asked, this];
    const item = hasJustStopped ? undefined : vscode.debug.activeStackItem;
    const frameId = item instanceof vscode.DebugStackFrame ? item.frameId : undefined;
    const answer = activeSession()?.customRequest("workgroup", { expression, frameId });
    const body: { workgroup?: Workgroup } | undefined = await answer?.then(undefined, () => ({}));
    const message: ToPanel = { workgroup: body?.workgroup, expression };
    if (asked === this.asked) await this.view?.webview.postMessage(message);
  }
}

async function reveal(): Promise<void> {
  await vscode.commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
}

function page(webview: vscode.Webview, root: vscode.Uri): string {
  const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(root, name)).toString();
  const own = webview.cspSource;
  return `<!doctype html>
    <html lang="en">
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src ${own}; script-src ${own}">
    <link rel="stylesheet" href="${file("panel/panel.css")}">
    <body>
      <p id="idle">Stop in a shader to see its workgroup. F5 debugs the open one.</p>
      <main id="stopped" hidden>
        <header>
          <label>Colour by <input id="expression" placeholder="state, or an expression"></label>
          <label>Workgroup <input id="workgroup" size="10"></label>
          <span id="summary"></span>
        </header>
        <div id="legend"></div>
        <p id="error" role="alert"></p>
        <div id="lanes" role="group" aria-label="Invocations"></div>
      </main>
      <script src="${file("dist/panel.js")}"></script>
    </body>
    </html>`;
}
