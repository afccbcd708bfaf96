import * as path from "node:path";
import * as vscode from "vscode";
import { complaintAbout, setting, workspaceFolder } from "./settings";

export function registerDebugger(): vscode.Disposable[] {
  const request = (name: string) =>
    vscode.commands.registerCommand(`warpscope.${name}`, () =>
      activeSession()?.customRequest(name),
    );
  return [
    vscode.debug.registerDebugConfigurationProvider("warpscope", { resolveDebugConfiguration }),
    vscode.debug.registerDebugAdapterDescriptorFactory("warpscope", {
      createDebugAdapterDescriptor: (session) =>
        new vscode.DebugAdapterExecutable(setting("path"), ["dap"], {
          cwd: session.workspaceFolder?.uri.fsPath ?? workspaceFolder(),
        }),
    }),
    vscode.commands.registerCommand("warpscope.debug", debugFile),
    request("nextBarrier"),
    request("nextFinding"),
  ];
}

export function activeSession(): vscode.DebugSession | undefined {
  const session = vscode.debug.activeDebugSession;
  return session?.type === "warpscope" ? session : undefined;
}

async function debugFile(file = vscode.window.activeTextEditor?.document.uri): Promise<void> {
  const folder = file && vscode.workspace.getWorkspaceFolder(file);
  await vscode.debug.startDebugging(folder, launchOf(file));
}

function launchOf(file: vscode.Uri | undefined): vscode.DebugConfiguration {
  const input = file?.scheme === "file" ? file.fsPath : undefined;
  const name = path.basename(input ?? "warpscope");
  return { type: "warpscope", request: "launch", name, input, jobBeside: true };
}

/** With no launch file, `given` is empty. */
async function resolveDebugConfiguration(
  _folder: vscode.WorkspaceFolder | undefined,
  given: vscode.DebugConfiguration,
): Promise<vscode.DebugConfiguration | undefined> {
  const open = vscode.window.activeTextEditor?.document.uri;
  const launch = given.input ? given : { ...launchOf(open), ...withoutUndefined(given) };
  const complaint = launch.input ? await complaintAbout(["dap"]) : "Open and save a shader first.";
  if (complaint) return void vscode.window.showErrorMessage(complaint);
  return { stopAtEnd: true, ...launch, args: [...setting("args"), ...(launch.args ?? [])] };
}

function withoutUndefined(object: object): object {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}
