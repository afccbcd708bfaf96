import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";

export const LANGUAGES = ["glsl", "wgsl", "hlsl", "slang", "spirv"];

export interface Settings {
  path: string;
  args: string[];
  serverArgs: string[];
  hints: boolean;
}

export function setting<Name extends keyof Settings>(name: Name): Settings[Name] {
  // The manifest gives each a default.
  return vscode.workspace.getConfiguration("warpscope").get(name) as Settings[Name];
}

/** What relative paths in the settings start from. */
export function workspaceFolder(): string | undefined {
  return vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}

/** Runs the program once, so that a wrong path or flag gets a message that names the cause. */
export async function complaintAbout(args: string[]): Promise<string | undefined> {
  try {
    await promisify(execFile)(setting("path"), [...args, "--help"], { cwd: workspaceFolder() });
    return undefined;
  } catch (error) {
    const { stderr, message } = error as Error & { stderr?: string };
    return stderr
      ? `warpscope refuses its settings: ${stderr.split("\n")[0]}`
      : `Cannot start warpscope (${message}). Install it, or set warpscope.path.`;
  }
}
