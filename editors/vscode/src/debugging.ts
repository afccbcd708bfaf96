import * as path from "node:path";
import * as vscode from "vscode";
import { complaintAbout, setting, workspaceFolder } from "./settings";

/** The command that the language server's code actions name. */
export const DEBUG_FINDING = "warpscope.debugFinding";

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
    vscode.commands.registerCommand(DEBUG_FINDING, debugFinding),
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

/** Takes the arguments of `warpscope debug`, which hold the settings' flags already. */
async function debugFinding(input: string, ...args: string[]): Promise<void> {
  const launch = { type: "warpscope", request: "launch", name: path.basename(input), input, args };
  await vscode.debug.startDebugging(undefined, { ...launch, hasAllArgs: true });
}

function launchOf(file: vscode.Uri | undefined): vscode.DebugConfiguration {
  const input = file?.scheme === "file" ? file.fsPath : undefined;
  const name = path.basename(input ?? "warpscope");
  const line = (vscode.window.activeTextEditor?.selection.active.line ?? 0) + 1;
  return { type: "warpscope", request: "launch", name, input, line, findInputs: true };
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
  const common = launch.hasAllArgs ? [] : setting("args");
  return { stopAtEnd: true, ...launch, args: [...common, ...(launch.args ?? [])] };
}

function withoutUndefined(object: object): object {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}
