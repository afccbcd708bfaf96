// The tests run from the extension's folder. `.ci/steps/55-editors` gives them their programs.

import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import type { TestContext } from "node:test";

export const repository = (name: string): string => path.resolve("../..", name);
export const read = (name: string): string => readFileSync(repository(name), "utf8");

export const WARPSCOPE = process.env.WARPSCOPE ?? repository("target/release/warpscope");

/** A folder with these files, which lasts as long as the test. */
export function folderWith(test: TestContext, files: Record<string, string>): string {
  const folder = realpathSync(mkdtempSync(path.join(tmpdir(), "warpscope-")));
  test.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(folder, name), text);
  return folder;
}
